package roles

import (
	"cmp"
	"io/fs"
	"slices"
	"strings"
	"unicode"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/terraweft/weft/internal/lazy"
	"github.com/terraweft/weft/protocol"
)

// Each fault function says what is wrong with a value, or returns nothing.

var (
	profileFault    = unless(`^\w[\w.@+-]{0,63}$`, "cannot name a profile in an AWS config file; use up to 64 ASCII letters, digits and _ - . @ +")
	regionFault     = unless(`^[a-z0-9]+(-[a-z0-9]+)*$`, "is not a region, such as eu-west-1")
	arnFault        = unless(`^arn:aws[a-z-]*:iam::\d{12}:role/[\w+=,.@/-]+$`, "is not a role's ARN, such as arn:aws:iam::111111111111:role/plan")
	externalIDFault = unless(`^[\w+=,.@:/-]{2,}$`, "must be two or more letters, digits and _ + = , . @ : / -")
	phaseFault      = unless(`^(?i:pre|post)$`, "must be pre or post")
	versionFault    = unless(`^1$`, "is not known to this Weft, which reads version 1")
	variableFault   = unless(`^[A-Za-z_][\w-]*$`, "is not a variable's name; use ASCII letters, digits and _")
)

func unless(pattern, why string) func(string) string {
	compiled := lazy.Regexp(pattern)
	return func(text string) string {
		if compiled().MatchString(text) {
			return ""
		}
		return why
	}
}

func textFault(text string) string {
	switch {
	case text == "":
		return "is empty"
	case strings.TrimSpace(text) != text:
		return "starts or ends with white space; remove it"
	case strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }):
		return "holds an invisible character; remove it"
	case strings.IndexAny(text, "“”‘’") == 0:
		return `is in typographic quotes; use " or none`
	}
	return ""
}

var alternatives = lazy.Regexp(`\{.*\}`)

// globFault refuses what could never match, since a rule would then fail in silence.
func globFault(glob string) string {
	switch {
	case strings.HasPrefix(glob, "!"):
		return "starts with !, but a rule cannot exclude; list what it is for"
	case strings.Contains(glob, `\`):
		return "has a backslash; separate folders with /"
	case !doublestar.ValidatePattern(glob):
		return "has a [ or { that is not closed; inside a [list], put a glob with {a,b} in quotes"
	case strings.Contains(alternatives().ReplaceAllString(glob, ""), ","):
		return "has a comma; write several as a list, [a, b]"
	}
	return ""
}

func dirFault(glob string) string {
	if strings.HasPrefix(glob, "/") || slices.Contains(strings.Split(glob, "/"), "..") {
		return "must be a path from the repository's root, such as live/prod/**"
	}
	return globFault(glob)
}

func repoFault(glob string) string {
	if glob != "**" && (!strings.Contains(glob, "/") || !fs.ValidPath(glob) || strings.ContainsAny(glob, ":@ ") || strings.HasSuffix(glob, ".git")) {
		return `must be like gitlab.example.com/group/name, with no scheme, port or .git; "**" is every repository`
	}
	return globFault(glob)
}

func vaultPathFault(path string) string {
	if !strings.Contains(path, "/") || !fs.ValidPath(path) || strings.ContainsAny(path, "?#") {
		return "must be a path in Vault from its mount on, such as aws/sts/prod-plan or secret/datadog"
	}
	return ""
}

func poolFault(name string) string {
	if !protocol.ValidName(protocol.Pool(name)) {
		return "must be at most 64 ASCII letters, digits, _ and -, and start with a letter or digit"
	}
	return ""
}

func grantFault(text string) string {
	switch words := strings.Fields(text); {
	case len(words) == 1:
		return profileFault(words[0])
	case len(words) == 3 && words[1] == "as":
		return cmp.Or(profileFault(words[0]), profileFault(words[2]))
	}
	return `must be a profile's name, or like "prod as default"; write several as a list, [a, b]`
}

// isInput reports whether Terraform takes the variable for an input, which a plan stores.
func isInput(name string) bool { return strings.HasPrefix(name, "TF_VAR_") }

var (
	// setUp are the variables with which Weft, the shell and the tools are set up for a job.
	setUp = globs{
		"{PATH,HOME,TMPDIR,PWD,USER,SHELL,ENV,BASH_ENV,IFS}", "{LD,DYLD}_{PRELOAD,AUDIT,LIBRARY_PATH,INSERT_LIBRARIES}",
		"{WEFT,ATLANTIS,XDG,SSL_CERT}_*", "GIT_{CONFIG,SSH,SSL,ASKPASS,DIR,EXEC_PATH,TERMINAL_PROMPT}*",
		"TF_{CLI_,DATA_DIR,PLUGIN_,WORKSPACE,LOG,IN_AUTOMATION,INPUT,REATTACH_}*", "{TG,TERRAGRUNT}_*",
		"{DIR,WORKSPACE,PLANFILE,SHOWFILE,POLICYCHECKFILE,OUTPUT_STATUS_FILE,REPO_REL_DIR,PROJECT_NAME,USER_NAME,COMMAND_NAME,COMMENT_ARGS}",
		"{BASE,HEAD}_{BRANCH_NAME,REPO_NAME,REPO_OWNER,COMMIT}", "PULL_{NUM,URL,AUTHOR}",
	}
	// workersOwn would hand a job the worker's own logins.
	workersOwn = globs{"{WEFT,ATLANTIS,AWS}_*", "VAULT_TOKEN"}
)

func secretFault(name string) string {
	switch {
	case strings.HasPrefix(name, "AWS_"):
		return "would override the job's AWS set-up; give it a profile instead"
	case setUp.match(name):
		return "would override the job's set-up; choose another name"
	}
	return variableFault(name)
}

func workerVariableFault(name string) string {
	if workersOwn.match(strings.ToUpper(name)) {
		return "is one of the worker's own settings, which no job may have; keep the value under another name"
	}
	return variableFault(name)
}
