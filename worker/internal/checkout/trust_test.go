package checkout

import (
	"encoding/pem"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"testing"

	"github.com/terraweft/weft/worker/internal/checkout/gittest"
)

func TestFetchTrustsTheCompanysCA(t *testing.T) {
	origin := gittest.New(t, files{"a": ""})
	source := origin.Propose(files{"b": ""})
	plain, err := url.Parse(serve(t, origin, nil))
	must(t, err)
	server := httptest.NewTLSServer(httputil.NewSingleHostReverseProxy(&url.URL{Scheme: plain.Scheme, Host: plain.Host}))
	t.Cleanup(server.Close)
	source.CloneURL = server.URL + plain.Path

	dir := t.TempDir()
	write(t, dir, "ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	_, err = newMirrors(t).Fetch(t.Context(), gittest.Repo, source)
	failsWith(t, err, "certificate")
	fetch(t, NewMirrors(t.TempDir(), Login{Token: token, Trust: map[string]string{"GIT_SSL_CAINFO": filepath.Join(dir, "ca.pem")}}), source)
}
