package credentials

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"gopkg.in/ini.v1"
)

// fileGrace is how long keys serve once the file no longer has them. It does not say when they expire.
const fileGrace = 5 * time.Minute

// readProfile returns keys that are due for renewal at once, so that every request reads the file.
func readProfile(path, name string) (keys, error) {
	if path == "" {
		return keys{}, errors.New("they come from a credentials file, and this worker has no --aws-credentials-file")
	}
	// Skipping a bad line keeps it out of an error.
	file, err := ini.LoadSources(ini.LoadOptions{InsensitiveKeys: true, SkipUnrecognizableLines: true, SpaceBeforeInlineComment: true}, path)
	if err != nil {
		return keys{}, fmt.Errorf("read the worker's credentials file: %w", err)
	}
	values, now := file.Section(name).KeysHash(), time.Now()
	k := keys{
		id: values["aws_access_key_id"], secret: values["aws_secret_access_key"],
		token:   cmp.Or(values["aws_session_token"], values["aws_security_token"]),
		renewAt: now, expires: now.Add(fileGrace),
	}
	if k.id == "" || k.secret == "" {
		return keys{}, fmt.Errorf("the worker's %s has no [%s] with aws_access_key_id and aws_secret_access_key: check what writes that file", path, name)
	}
	return k, nil
}
