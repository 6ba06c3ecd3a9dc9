package repoconfig

import "slices"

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
		if read := r.server(serverFile.Data); len(r.mistakes) == 0 {
			server = read
			if repoFile != nil || id != "" {
				id = server.subject(r.findings, id, targetBranch)
			}
		}
		mistakes, notices = sorted(r.mistakes), sorted(r.notices)
	}
	if repoFile != nil {
		r := newReader(repoFile.Name)
		repo := r.repo(repoFile.Data)
		repo.checkUnique(r.findings, targetBranch)
		if server != nil {
			server.Rules(id, targetBranch).check(r.findings, repo)
		}
		mistakes, notices = append(mistakes, sorted(r.mistakes)...), append(notices, sorted(r.notices)...)
	}
	return mistakes, notices
}

// subject returns the id whose rules a review applies, and says what may surprise about them.
func (s *Server) subject(found *findings, id, targetBranch string) string {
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
			found.announce(position{}, "no entry matches %s, so the defaults hold for it", quote(id))
		}
	case !slices.ContainsFunc(particular, func(e entry) bool { return e.idPattern != nil || !e.matches(particular[0].id) }):
		id = particular[0].id // the only repository that the file names
	default:
		found.announce(position{}, "only the entries that match every repository were applied; name yours with --repo-id")
	}
	if !s.Rules(id, targetBranch).Serves {
		found.announce(position{}, "merge requests to %s are ignored, since branch does not match it", quote(targetBranch))
	}
	return id
}
