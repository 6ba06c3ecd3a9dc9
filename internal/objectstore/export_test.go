package objectstore

import "testing"

// SetListPage makes a few objects a long list, until the test ends.
func SetListPage(t *testing.T, size int) {
	before := listPage
	listPage = size
	t.Cleanup(func() { listPage = before })
}
