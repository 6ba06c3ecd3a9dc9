package jobs

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/terraweft/weft/worker/internal/providers"
	"github.com/terraweft/weft/worker/internal/terraform"
)

const (
	lockFile = ".terraform.lock.hcl"
	// maxInits allows for Terraform naming the configuration's providers first, and the state's only then.
	maxInits = 3
)

// providerFolders hold links into one worker's store, which are of no use on another.
func (p *project) providerFolders() []string {
	return []string{p.own(".terraform/providers"), p.own(".terraform/plugins")}
}

// install runs init with the providers that the project needs. Only init can
// tell which ones the state needs besides, so it may run again.
func (p *project) install(ctx context.Context, initialise func(context.Context) error) ([]providers.Provider, error) {
	var also []string
	for round := 1; ; round++ {
		provided, err := p.provide(ctx, also)
		if err != nil {
			return nil, err
		}
		if err = initialise(ctx); err == nil {
			return provided, nil
		}
		missing := slices.DeleteFunc(providers.Missing(err.Error()), func(source string) bool { return slices.Contains(also, source) })
		if len(missing) == 0 || round == maxInits {
			return nil, err
		}
		fmt.Fprintf(p.Log, "\nTrying again with %s.\n", strings.Join(missing, ", "))
		also = append(also, missing...)
	}
}

func (p *project) provide(ctx context.Context, also []string) ([]providers.Provider, error) {
	var provided providers.Provided
	err := traced(ctx, "providers", func(ctx context.Context) (err error) {
		provided, err = p.providers.Provide(ctx, providers.Request{
			Dir: p.abs(p.dir), Scratch: p.Scratch.dir, Registry: providers.TerraformRegistry, Also: also, Log: p.Log,
		})
		return err
	})
	if err != nil {
		return nil, err
	}
	settings := filepath.Join(p.Scratch.dir, "terraform.tfrc")
	p.env["TF_CLI_CONFIG_FILE"] = settings
	return provided.Providers, errors.Join(
		os.MkdirAll(provided.Mirror, 0o755), os.WriteFile(settings, terraform.Settings(provided.Mirror), 0o600))
}

// pin writes a lock file for a Terraform that keeps none, so that the apply gets the plan's versions.
func (p *project) pin(chosen []providers.Provider) error {
	if len(chosen) == 0 {
		return nil
	}
	var text []byte
	for _, provider := range chosen {
		text = fmt.Appendf(text, "provider %q {\n  version = %q\n}\n", provider.Address, provider.Version)
	}
	if err := p.remove(p.own(lockFile)); err != nil {
		return err
	}
	return os.WriteFile(p.abs(p.own(lockFile)), text, 0o644)
}
