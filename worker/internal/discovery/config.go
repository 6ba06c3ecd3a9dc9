package discovery

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/terraweft/weft/internal/repoconfig"
	"github.com/terraweft/weft/protocol"
)

// maxLinks limits the links that are followed in one path, as Linux does.
const maxLinks = 40

// config is a repository's atlantis.yaml. Without one, text and repo are nil.
type config struct {
	name string
	text []byte
	repo *repoconfig.Repo
}

func readConfig(tree Tree, name, targetBranch string) (config, error) {
	c := config{name: name}
	file, err := resolve(tree, name)
	if err != nil {
		return c, fmt.Errorf("%s %w", name, err)
	}
	if _, exists := tree.Files()[file]; !exists {
		if file != path.Clean(name) {
			return c, fmt.Errorf("%s is a link to %s, which does not exist", name, file)
		}
		misnamed := strings.TrimSuffix(file, ".yaml") + ".yml"
		if _, exists := tree.Files()[misnamed]; exists {
			return c, fmt.Errorf("%s is not read under that name: rename it to %s", misnamed, name)
		}
		return c, nil
	}
	text, err := tree.Read(file)
	if err != nil {
		return c, fmt.Errorf("read %s: %w", name, err)
	}
	repo, err := repoconfig.ParseRepo(name, text)
	if err == nil {
		err = repo.CheckUnique(targetBranch)
	}
	if err != nil {
		return c, err
	}
	return config{name: name, text: text, repo: repo}, nil
}

// autodiscover reports whether unlisted folders are projects, and which are ignored.
func (c config) autodiscover(search protocol.Search) (on bool, ignored []string) {
	var own protocol.Autodiscover
	if c.repo != nil {
		own = c.repo.Autodiscover
	}
	if ignored = search.Autodiscover.IgnorePaths; len(ignored) == 0 {
		ignored = own.IgnorePaths
	}
	mode := cmp.Or(search.Autodiscover.Mode, own.Mode, search.DefaultMode, protocol.DiscoverAuto)
	return mode == protocol.DiscoverEnabled || mode == protocol.DiscoverAuto && (c.repo == nil || !c.repo.ListsProjects), ignored
}

var errOutside = errors.New("leads out of the repository")

// resolve follows the links in a path, which need not exist. Its errors complete a sentence about the path.
func resolve(tree Tree, name string) (string, error) {
	at, rest := ".", strings.Split(name, "/")
	for links := 0; len(rest) > 0; {
		next := path.Join(at, rest[0])
		rest = rest[1:]
		if next == ".." {
			return "", errOutside
		}
		if !tree.Files()[next].Link {
			at = next
			continue
		}
		target, err := tree.Read(next)
		switch links++; {
		case err != nil:
			return "", fmt.Errorf("cannot be read: %w", err)
		case links > maxLinks:
			return "", fmt.Errorf("leads through more than %d links", maxLinks)
		case path.IsAbs(string(target)):
			return "", errOutside
		}
		rest = append(strings.Split(string(target), "/"), rest...)
	}
	return at, nil
}
