package config

import (
	"errors"
	"strings"

	"github.com/terraweft/weft/internal/repoconfig"
)

// readRepos parses the server's rules, so that a mistake in them stops the start.
func (l *loader) readRepos() {
	switch {
	case l.has("repo-config") && l.has("repo-config-json"):
		l.refuse(l.where("repo-config-json"), "and %s both give the server's rules; keep one", l.where("repo-config"))
	case l.reposJSON != "":
		l.parseRepos(l.where("repo-config-json"), []byte(l.reposJSON))
	case l.reposFile != "":
		if data, err := readFile(l.reposFile, repoconfig.MaxBytes); err != nil {
			l.refuse(l.where("repo-config"), "%v", err)
		} else {
			l.parseRepos(l.reposFile, data)
		}
	}
}

func (l *loader) parseRepos(name string, data []byte) {
	var err error
	l.Repos, err = repoconfig.ParseServer(name, data)
	if problems, ok := errors.AsType[repoconfig.Problems](err); ok {
		l.mistakes = append(l.mistakes, remarks(problems)...)
	} else if err != nil {
		l.refuse(name, "%v", err)
	} else {
		l.notices = append(l.notices, remarks(l.Repos.Notices)...)
	}
}

func remarks(problems []repoconfig.Problem) []Remark {
	list := make([]Remark, len(problems))
	for i, problem := range problems {
		list[i] = Remark{strings.TrimSuffix(problem.String(), ": "+problem.Text), problem.Text}
	}
	return list
}
