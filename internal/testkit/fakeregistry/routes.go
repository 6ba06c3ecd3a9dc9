package fakeregistry

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"path"
	"strings"

	"github.com/ProtonMail/go-crypto/openpgp"
)

type object = map[string]any

func (r *Registry) routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /.well-known/terraform.json", func(w http.ResponseWriter, _ *http.Request) {
		reply(w, object{"providers.v1": "/v1/providers/"})
	})
	// Each handler gets the packages that its path names, and there is at least one.
	for pattern, handle := range map[string]func(http.ResponseWriter, *http.Request, []*Package){
		"/v1/providers/{namespace}/{name}/versions":                       r.versions,
		"/v1/providers/{namespace}/{name}/{version}/download/{os}/{arch}": r.location,
		"/files/{namespace}/{name}/{version}/{file}":                      r.file,
		"/mirror/{host}/{namespace}/{name}/index.json":                    r.mirrorIndex,
		"/mirror/{host}/{namespace}/{name}/{document}":                    r.mirrorRelease,
	} {
		mux.HandleFunc("GET "+pattern, func(w http.ResponseWriter, req *http.Request) {
			version := req.PathValue("version") + strings.TrimSuffix(req.PathValue("document"), ".json")
			packages := r.find(req.PathValue("namespace")+"/"+req.PathValue("name"), version)
			if len(packages) == 0 {
				http.NotFound(w, req)
				return
			}
			handle(w, req, packages)
		})
	}
	return mux
}

func (r *Registry) versions(w http.ResponseWriter, _ *http.Request, packages []*Package) {
	r.count(r.listings, packages[0].Provider)
	platforms := map[string][]object{}
	for _, p := range packages {
		system, arch, _ := strings.Cut(p.Platform, "_")
		platforms[p.Version] = append(platforms[p.Version], object{"os": system, "arch": arch})
	}
	var versions []object
	for version, list := range platforms {
		versions = append(versions, object{"version": version, "protocols": []string{"5.0"}, "platforms": list})
	}
	reply(w, object{"versions": versions})
}

func (r *Registry) location(w http.ResponseWriter, req *http.Request, packages []*Package) {
	system, arch := req.PathValue("os"), req.PathValue("arch")
	for _, p := range packages {
		if p.Platform == system+"_"+arch {
			reply(w, object{
				"protocols": []string{"5.0"}, "os": system, "arch": arch,
				"filename":              p.filename(),
				"download_url":          p.folder() + p.filename(),
				"shasums_url":           p.folder() + "SHA256SUMS",
				"shasums_signature_url": p.folder() + "SHA256SUMS.sig",
				"shasum":                strings.TrimPrefix(p.ZH, "zh:"),
				"signing_keys":          object{"gpg_public_keys": []object{{"key_id": r.signer.PrimaryKey.KeyIdString(), "ascii_armor": r.publicKey}}},
			})
			return
		}
	}
	http.NotFound(w, req)
}

func (r *Registry) file(w http.ResponseWriter, req *http.Request, packages []*Package) {
	var sums bytes.Buffer
	for _, p := range packages {
		if req.PathValue("file") == p.filename() {
			r.count(r.downloads, p.Provider)
			_, _ = w.Write(p.Zip)
			return
		}
		fmt.Fprintf(&sums, "%s  %s\n", strings.TrimPrefix(p.ZH, "zh:"), p.filename())
	}
	switch req.PathValue("file") {
	case "SHA256SUMS":
		_, _ = sums.WriteTo(w)
	case "SHA256SUMS.sig":
		if err := openpgp.DetachSign(w, r.signer, &sums, nil); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
		}
	default:
		http.NotFound(w, req)
	}
}

func (r *Registry) mirrorIndex(w http.ResponseWriter, _ *http.Request, packages []*Package) {
	r.count(r.listings, packages[0].Provider)
	versions := object{}
	for _, p := range packages {
		versions[p.Version] = object{}
	}
	reply(w, object{"versions": versions})
}

func (r *Registry) mirrorRelease(w http.ResponseWriter, _ *http.Request, packages []*Package) {
	archives := object{}
	for _, p := range packages {
		archives[p.Platform] = object{"url": p.folder() + p.filename(), "hashes": []string{p.H1}}
	}
	reply(w, object{"archives": archives})
}

func (p *Package) folder() string { return "/files/" + p.Provider + "/" + p.Version + "/" }

func (p *Package) filename() string {
	return fmt.Sprintf("terraform-provider-%s_%s_%s.zip", path.Base(p.Provider), p.Version, p.Platform)
}

func reply(w http.ResponseWriter, body object) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(body)
}
