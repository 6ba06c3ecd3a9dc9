package providers

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/terraweft/weft/internal/testkit"
	"github.com/terraweft/weft/internal/testkit/fakeregistry"
)

// program is the toy provider's file in the store.
func program(t *testing.T, provided Provided) string {
	t.Helper()
	p := provided.Providers[0]
	path, err := filepath.EvalSymlinks(filepath.Join(provided.Mirror, p.Address, p.Version, string(thisPlatform), "terraform-provider-toy"))
	must(t, err)
	return path
}

func TestFortyJobsOnAColdStoreFetchEachProviderOnce(t *testing.T) {
	origin := fakeregistry.Start(t, testkit.Providers(t))
	// Two stores share only what two processes would: the folder.
	stores := []*Store{openOrigin(t, origin), openOrigin(t, origin)}
	stores[1].dir = stores[0].dir
	var jobs errgroup.Group
	for i := range 40 {
		j := newJob(t, files{"main.tf": pet + "\nprovider \"local\" {}"})
		jobs.Go(func() error { return j.try(stores[i%2]) })
	}
	must(t, jobs.Wait())
	for _, provider := range []string{"hashicorp/random", "hashicorp/local"} {
		if downloads, listings := origin.Downloads(provider), origin.Listings(provider); downloads != 1 || listings != 2 {
			t.Errorf("%s: %d downloads and %d listings, want 1 and 2", provider, downloads, listings)
		}
	}
}

func TestACancelledJobDoesNotEndTheFetchThatItBegan(t *testing.T) {
	origin := fakeregistry.Start(t)
	publishToy(origin, "1.0.0")
	ctx, cancel := context.WithCancel(t.Context())
	resume := make(chan struct{})
	downloads := 0
	store := openOrigin(t, roundTripper(func(req *http.Request) (*http.Response, error) {
		if strings.HasSuffix(req.URL.Path, ".zip") {
			downloads++
			cancel()
			<-resume
		}
		return origin.RoundTrip(req)
	}))
	if _, err := store.Provide(ctx, newJob(t, needsToy("1.0.0")).Request); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	close(resume)
	if newJob(t, needsToy("1.0.0")).provide(store); downloads != 1 {
		t.Errorf("%d downloads", downloads)
	}
}

func TestADamagedStoreHeals(t *testing.T) {
	origin := fakeregistry.Start(t)
	publishToy(origin, "1.0.0")
	store := open(t, origin.MirrorURL())
	path := program(t, newJob(t, needsToy("1.0.0")).provide(store))
	record := filepath.Join(path, "../..", recordName)
	for name, damage := range map[string]func() error{
		"crash before the record": func() error { return os.Remove(record) },
		"crash within the record": func() error { return os.Truncate(record, 20) },
		"changed file":            func() error { return errors.Join(os.Chmod(path, 0o755), os.Truncate(path, 1)) },
		"deleted disk":            func() error { return os.RemoveAll(store.dir) },
	} {
		must(t, damage())
		path := program(t, newJob(t, needsToy("1.0.0")).provide(store))
		if info, err := os.Stat(path); err != nil || info.Mode()&0o222 != 0 || read(t, path) != "1.0.0" {
			t.Errorf("%s: the package is not whole and read-only: %v, %v", name, info, err)
		}
	}
}

func TestALockedProviderInTheStoreNeedsNoSource(t *testing.T) {
	origin := fakeregistry.Start(t)
	project := needsToy(">= 1")
	project[lockFileName] = lockText(toy, "1.0.0", publishToy(origin, "1.0.0").H1)
	store := openOrigin(t, origin)
	newJob(t, project).provide(store)
	restarted := openOrigin(t, roundTripper(func(*http.Request) (*http.Response, error) { return nil, errors.New("down") }))
	restarted.dir = store.dir
	j := newJob(t, project)
	if j.provide(restarted); read(t, j.Dir, lockFileName) != project[lockFileName] {
		t.Error("the lock file was changed")
	}
}

func TestAVersionPublishedAMomentAgoIsFound(t *testing.T) {
	origin := fakeregistry.Start(t)
	publishToy(origin, "1.0.0")
	store := open(t, origin.MirrorURL())
	wantError(t, newJob(t, needsToy("~> 2.0")).try(store), toy, origin.MirrorURL(), `"~> 2.0"`, "newest is 1.0.0")
	publishToy(origin, "2.0.0")
	newJob(t, needsToy("~> 2.0")).provide(store)
	wantError(t, newJob(t, files{"main.tf": pet}).try(store), "hashicorp/random", "not found", "added to the mirror")
}

func TestAFullStoreDropsOnlyIdlePackages(t *testing.T) {
	store := open(t, toyFolder(t, TerraformRegistry, "1.0.0", "2.0.0", "3.0.0"))
	store.maxBytes = 1
	idle := program(t, newJob(t, needsToy("1.0.0")).provide(store))
	busy := program(t, newJob(t, needsToy("2.0.0")).provide(store))
	must(t, os.Chtimes(filepath.Join(idle, "../..", recordName), time.Time{}, time.Now().Add(-2*inUseFor)))
	newJob(t, needsToy("3.0.0")).provide(store)
	if _, err := os.Stat(idle); !errors.Is(err, fs.ErrNotExist) || read(t, busy) != "2.0.0" {
		t.Errorf("the idle package: %v", err)
	}
}

func TestAPackageThatItsSourceDoesNotVouchForIsRefused(t *testing.T) {
	origin := fakeregistry.Start(t)
	publishToy(origin, "1.0.0")
	other := publishToy(origin, "2.0.0")
	wantError(t, newJob(t, needsToy("1.0.0")).try(openOrigin(t, replacing(origin, ".zip", other.Zip))), "acme/toy 1.0.0", "damaged or replaced")
	wantError(t, newJob(t, needsToy("1.0.0")).try(openOrigin(t, replacing(origin, "SHA256SUMS", []byte("00  x.zip\n")))), "not signed")

	store := open(t, origin.MirrorURL())
	store.source.(networkMirror).client.transport = replacing(origin, ".zip", other.Zip)
	wantError(t, newJob(t, needsToy("1.0.0")).try(store), "damaged or replaced")
}

func TestABrokenDownloadIsTriedAgainAndTheTokenStaysWithItsHost(t *testing.T) {
	t.Setenv("TF_TOKEN_My__Registry_test", "secret")
	origin := fakeregistry.Start(t)
	publishToy(origin, "1.0.0")
	broken := false
	store := openOrigin(t, roundTripper(func(req *http.Request) (*http.Response, error) {
		due := req.URL.Host == "my-registry.test" && !strings.HasPrefix(req.URL.Path, "/files/")
		if sent := req.Header.Get("Authorization") == "Bearer secret"; sent != due {
			t.Errorf("%s: token sent: %v", req.URL, sent)
		}
		resp, err := origin.RoundTrip(req)
		if err == nil && !broken && strings.HasSuffix(req.URL.Path, ".zip") {
			broken = true
			resp.Body.Close()
			resp.Body = io.NopCloser(io.MultiReader(bytes.NewReader(make([]byte, 9999)), iotest.ErrReader(io.ErrUnexpectedEOF)))
		}
		return resp, err
	}))
	j := newJob(t, nil)
	j.Also = []string{"my-registry.test/" + toy}
	j.provide(store)
	j.Also = []string{"other.test/" + toy}
	j.provide(store)
}

func TestUnsafeZipsAreRefused(t *testing.T) {
	link := zip.FileHeader{Name: "link"}
	link.SetMode(fs.ModeSymlink)
	for want, header := range map[string]zip.FileHeader{
		`"../x" is outside`:  {Name: "../x"},
		`"/x" is outside`:    {Name: "/x"},
		"not a regular file": link,
		"over the limit":     {Name: "x", UncompressedSize64: maxPackageBytes + 1},
		"is empty":           {Name: "x/"},
	} {
		var packed bytes.Buffer
		archive := zip.NewWriter(&packed)
		_, err := archive.CreateRaw(&header)
		must(t, errors.Join(err, archive.Close()))
		name := filepath.Join(TerraformRegistry, toy, "terraform-provider-toy_1.0.0_"+string(thisPlatform)+".zip")
		wantError(t, newJob(t, needsToy("1.0.0")).try(open(t, write(t, t.TempDir(), files{name: packed.String()}))), want)
	}
}

func TestAWrongMirrorStopsTheStart(t *testing.T) {
	for _, mirror := range []string{"http://mirror.test/", "ftp://mirror.test/", "https://", filepath.Join(t.TempDir(), "none")} {
		_, err := New(Config{Dir: t.TempDir(), Mirror: mirror}, testkit.Logger(t))
		wantError(t, err, "--provider-mirror")
	}
}

func TestTheFirstRecordFormatStaysReadable(t *testing.T) {
	rec, err := readRecord("testdata/record-v1")
	must(t, err)
	if rec.Format != 1 || rec.Content != strangeH1 || rec.Zip != strangeZH || rec.Bytes != 5 || rec.Stamp == "" {
		t.Errorf("got %+v", rec)
	}
}
