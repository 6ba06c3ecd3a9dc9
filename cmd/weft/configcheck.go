package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/terraweft/weft/internal/repoconfig"
	"github.com/terraweft/weft/internal/roles"
)

func newConfigCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "config",
		Short: "Work with atlantis.yaml, repos.yaml and the roles file",
		Args:  cobra.NoArgs,
		RunE:  func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	command.AddCommand(newConfigCheckCommand())
	return command
}

// configCheck is what `weft config check` is asked.
type configCheck struct {
	serverPath, repoPath string
	rolesPath            string
	repoID, branch       string
}

// configVerdict is its answer, and the form of its JSON.
type configVerdict struct {
	Valid    bool                `json:"valid"`
	Files    []string            `json:"files"`
	Problems repoconfig.Problems `json:"problems"`
	Notices  []repoconfig.Notice `json:"notices"`
}

func newConfigCheckCommand() *cobra.Command {
	var (
		check  configCheck
		asJSON bool
	)
	command := &cobra.Command{
		Use:   "check [atlantis.yaml]",
		Short: "Report every mistake in atlantis.yaml, repos.yaml and the roles file, offline",
		Long: "Report every mistake in atlantis.yaml, repos.yaml and the roles file, offline.\n\n" +
			"With no argument, it reads the repository's file in this folder, if there is one. Given\n" +
			"repos.yaml too, it holds that file against the server's rules. It exits with 1 on a mistake.",
		Args: cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			if len(args) == 1 {
				check.repoPath = args[0]
			}
			if err := check.validate(); err != nil {
				return err
			}
			verdict := check.run()
			if len(verdict.Files) == 0 {
				return errors.New("there is no atlantis.yaml here; name a file, or give --repo-config or --roles-config")
			}
			return verdict.print(command.OutOrStdout(), asJSON)
		},
	}
	flags := command.Flags()
	flags.StringVar(&check.serverPath, "repo-config", "", "the server's repos.yaml `FILE`, in YAML or JSON")
	flags.StringVar(&check.rolesPath, "roles-config", "", "the server's roles `FILE`")
	flags.StringVar(&check.repoID, "repo-id", "", "the repository whose rules apply, as `host/path`")
	flags.StringVar(&check.branch, "branch", "", "the `NAME` of the target branch (default: any)")
	flags.BoolVar(&asJSON, "json", false, "print the result as JSON")
	return command
}

func (c configCheck) validate() error {
	switch {
	case c.repoID == "":
	case c.serverPath == "":
		return errors.New("--repo-id chooses among the server's rules, so it needs --repo-config")
	case strings.Contains(c.repoID, ":") || !strings.Contains(c.repoID, "/") || strings.HasSuffix(c.repoID, ".git"):
		return fmt.Errorf("--repo-id %q must be like gitlab.example.com/group/name, with no scheme, port or .git", c.repoID)
	}
	return nil
}

func (c configCheck) run() configVerdict {
	verdict := configVerdict{Problems: repoconfig.Problems{}, Notices: []repoconfig.Notice{}}
	serverFile := verdict.read(c.serverPath)
	if c.repoPath == "" {
		c.repoPath = verdict.locate(c.defaultPath(serverFile))
	} else if filepath.Base(c.repoPath) == "atlantis.yml" && c.defaultPath(serverFile) == repoconfig.DefaultConfigFile {
		verdict.Notices = append(verdict.Notices, misnamedConfig(c.repoPath, repoconfig.DefaultConfigFile))
	}
	problems, notices := repoconfig.Review(serverFile, verdict.read(c.repoPath), c.repoID, c.branch)
	verdict.Problems = append(verdict.Problems, problems...)
	verdict.Notices = append(verdict.Notices, notices...)
	if file := verdict.read(c.rolesPath); file != nil {
		_, err := roles.Parse(file.Name, file.Data)
		problems, _ := errors.AsType[repoconfig.Problems](err)
		verdict.Problems = append(verdict.Problems, problems...)
	}
	verdict.Valid = len(verdict.Problems) == 0
	return verdict
}

// defaultPath is where the server would look for the repository's file.
func (c configCheck) defaultPath(serverFile *repoconfig.File) string {
	var server *repoconfig.Server
	if serverFile != nil {
		server, _ = repoconfig.ParseServer(serverFile.Name, serverFile.Data) // the review reports its mistakes
	}
	return server.Rules(c.repoID, c.branch).ConfigFile
}

func misnamedConfig(path, want string) repoconfig.Problem {
	return repoconfig.Problem{File: path, Text: "Weft does not read a file of this name; rename it to " + want}
}

// locate returns the path, unless there is no such file.
func (v *configVerdict) locate(path string) string {
	if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
		return path
	}
	short := strings.TrimSuffix(path, ".yaml") + ".yml"
	if _, err := os.Lstat(short); err == nil {
		v.Files = append(v.Files, short)
		v.Problems = append(v.Problems, misnamedConfig(short, path))
	}
	return ""
}

// read returns nil if there is no path, or the file cannot be read.
func (v *configVerdict) read(path string) *repoconfig.File {
	if path == "" {
		return nil
	}
	v.Files = append(v.Files, path)
	var data []byte
	file, err := os.Open(path)
	if err == nil {
		defer file.Close()
		data, err = io.ReadAll(io.LimitReader(file, repoconfig.MaxBytes+1))
	}
	if err != nil {
		if cause, ok := errors.AsType[*fs.PathError](err); ok {
			err = cause.Err
		}
		v.Problems = append(v.Problems, repoconfig.Problem{File: path, Text: "cannot be read: " + err.Error()})
		return nil
	}
	return &repoconfig.File{Name: path, Data: data}
}

func (v configVerdict) print(w io.Writer, asJSON bool) error {
	if asJSON {
		encoder := json.NewEncoder(w)
		encoder.SetIndent("", "  ")
		if err := encoder.Encode(v); err != nil {
			return failure{err}
		}
	} else {
		for _, problem := range v.Problems {
			fmt.Fprintln(w, problem)
		}
		for _, notice := range v.Notices {
			notice.Text = "note: " + notice.Text
			fmt.Fprintln(w, notice)
		}
		if v.Valid {
			fmt.Fprintf(w, "No mistakes in %s.\n", strings.Join(v.Files, " and "))
		}
	}
	switch len(v.Problems) {
	case 0:
		return nil
	case 1:
		return failure{errors.New("found 1 mistake")}
	}
	return failure{fmt.Errorf("found %d mistakes", len(v.Problems))}
}
