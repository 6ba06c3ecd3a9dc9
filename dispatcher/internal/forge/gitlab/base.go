package gitlab

import "net/url"

// Base is GitLab's own URL, with any path that it sits under.
func (f *Forge) Base() url.URL { return *f.base }
