package jobs

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/terraweft/weft/protocol"
	"github.com/terraweft/weft/worker/internal/bundle"
)

// pack bundles what the steps did to the checkout. No process of the job is left meanwhile.
func (p *project) pack(ctx context.Context, manifest bundle.Manifest) error {
	if err := errors.Join(p.Scratch.user.EndProcesses(), p.pin()); err != nil {
		return err
	}
	files, deleted, err := p.tree.Touched(ctx)
	if err != nil {
		return err
	}
	// The apply's run has the hooks' files anew, but the plan was made with these.
	for _, name := range p.hookFiles {
		if _, gone := slices.BinarySearch(deleted, name); !gone && within(p.dir, name) {
			files = append(files, name)
		}
	}
	files, manifest.Installs = p.withoutProviders(files)
	files, manifest.Deleted = slices.DeleteFunc(files, p.linksIntoWorker()), deleted

	file, err := p.Scratch.create(protocol.ArtifactBundle)
	if err != nil {
		return err
	}
	blob, err := bundle.Pack(file, p.root, manifest, files, p.unstorable()...)
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	p.report.Result.Bundle = &blob
	p.report.Artifacts = append(p.report.Artifacts, protocol.ArtifactBundle)
	return nil
}

// withoutProviders takes installed providers out of the files, and says where they were.
func (p *project) withoutProviders(files []string) ([]string, []bundle.Install) {
	var dataDirs []string
	known := p.dataDir(p.workDir())
	for _, name := range files {
		if dir, ok := dataDirOf(name, known); ok && !slices.Contains(dataDirs, dir) {
			dataDirs = append(dataDirs, dir)
		}
	}
	installs := make([]bundle.Install, len(dataDirs))
	for i, dir := range dataDirs {
		installs[i] = bundle.Install{Dir: p.workDir(), DataDir: dir, Providers: addressesIn(dir, files)}
		if parent := path.Dir(dir); dir != known && (path.Base(dir) == defaultDataDir || p.exists(path.Join(parent, lockFile))) {
			installs[i].Dir = parent
		}
		files = slices.DeleteFunc(files, func(name string) bool {
			return strings.HasPrefix(name+"/", dir+"/providers/") || strings.HasPrefix(name+"/", dir+"/plugins/")
		})
	}
	return files, installs
}

// addressesIn names the providers that the files show to be installed in a data folder.
func addressesIn(dataDir string, files []string) []string {
	var addresses []string
	for _, name := range files {
		rest, inside := strings.CutPrefix(name, dataDir+"/providers/")
		if parts := strings.Split(rest, "/"); inside && len(parts) > 4 && parts[4] == platform {
			addresses = append(addresses, path.Join(parts[:3]...))
		}
	}
	slices.Sort(addresses)
	return slices.Compact(addresses)
}

// dataDirOf returns the data folder among whose providers a path lies. One of
// an unknown name shows by its layout: providers/host/namespace/name/version/platform.
func dataDirOf(name, known string) (string, bool) {
	parts := strings.Split(name, "/")
	for i := 1; i < len(parts); i++ {
		if parts[i] != "providers" && parts[i] != "plugins" {
			continue
		}
		dir := path.Join(parts[:i]...)
		if dir == known || parts[i-1] == defaultDataDir || parts[i] == "providers" && i+5 < len(parts) && parts[i+5] == platform {
			return dir, true
		}
	}
	return "", false
}

// linksIntoWorker returns a test for links to what only this worker, or only this job, has.
func (p *project) linksIntoWorker() func(name string) bool {
	bothPaths := func(dirs ...string) []string {
		for _, dir := range slices.Clone(dirs) {
			target, _ := filepath.EvalSymlinks(dir)
			dirs = append(dirs, cmp.Or(target, dir))
		}
		return dirs
	}
	// The work root may well lie in the data folder.
	shared, private := bothPaths(p.root), bothPaths(p.runner.dataDir, p.Scratch.temp())
	return func(name string) bool {
		target, err := os.Readlink(p.abs(name))
		if err != nil {
			return false
		}
		if !filepath.IsAbs(target) {
			target = filepath.Join(p.abs(path.Dir(name)), target)
		}
		holds := func(dir string) bool { return within(dir, target) }
		return !slices.ContainsFunc(shared, holds) && slices.ContainsFunc(private, holds)
	}
}

func within(dir, name string) bool {
	inside, err := filepath.Rel(dir, name)
	return err == nil && filepath.IsLocal(inside)
}
