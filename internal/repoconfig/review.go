package repoconfig

import (
	"slices"

	"github.com/terraweft/weft/internal/yamlfile"
)

// File is the name and content of a config file.
type File struct {
	Name string
	Data []byte
}

// Review returns every mistake and notice of the two files, either of which may be nil. Unlike
// ParseRepo followed by Check, it holds a file that has mistakes against the server's rules too.
// The id and the target branch may be empty.
func Review(serverFile, repoFile *File, id, targetBranch string) (Problems, []Notice) {
	var (
		mistakes Problems
		notices  []Notice
		server   *Server
	)
	if serverFile != nil {
		r := newReader(serverFile.Name)
		if read := r.server(serverFile.Data); r.Err() == nil {
			server = read
			if repoFile != nil || id != "" {
				id = server.subject(r.Reader, id, targetBranch)
			}
		}
		mistakes, notices = r.Mistakes(), r.Notices()
	}
	if repoFile != nil {
		r := newReader(repoFile.Name)
		repo := r.repo(repoFile.Data)
		repo.checkUnique(r.Reader, targetBranch)
		if server != nil {
			server.Rules(id, targetBranch).check(r.Reader, repo)
		}
		mistakes, notices = append(mistakes, r.Mistakes()...), append(notices, r.Notices()...)
	}
	return mistakes, notices
}

// subject returns the id whose rules a review applies, and says what may surprise about them.
func (s *Server) subject(found *yamlfile.Reader, id, targetBranch string) string {
	var particular []entry
	for _, e := range s.entries {
		if !e.matches(id) {
			particular = append(particular, e)
		}
	}
	switch {
	case len(particular) == 0:
	case id != "":
		if len(particular) == len(s.entries) {
			found.Announce(position{}, "no entry matches %s, so the defaults hold for it", yamlfile.Quote(id))
		}
	case !slices.ContainsFunc(particular, func(e entry) bool { return e.idPattern != nil || !e.matches(particular[0].id) }):
		id = particular[0].id // the only repository that the file names
	default:
		found.Announce(position{}, "only the entries that match every repository were applied; name yours with --repo-id")
	}
	if !s.Rules(id, targetBranch).Serves {
		found.Announce(position{}, "merge requests to %s are ignored, since branch does not match it", yamlfile.Quote(targetBranch))
	}
	return id
}
