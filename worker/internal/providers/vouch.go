package providers

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// desks are the platforms on which people write lock files, the likeliest first.
var desks = []platform{"darwin_arm64", "darwin_amd64", "windows_amd64", "linux_amd64", "linux_arm64", "windows_arm64"}

// vouch decides whether a lock file's hashes admit a package. If they do without holding its own
// h1: hash, which is all that Terraform can check in an unpacked mirror, vouch says why.
func (s *Store) vouch(ctx context.Context, rel release, pkg stored, locked []hash) (why string, err error) {
	if len(locked) == 0 || slices.Contains(locked, pkg.Content) {
		return "", nil
	}
	if pkg.Zip != "" && slices.Contains(locked, pkg.Zip) {
		return "The zip matches one of the file's zh: hashes.", nil
	}

	// A hash does not say which platform it is for. Each that could have matched contradicts the
	// package, until it is shown to be another platform's.
	doubts := slices.DeleteFunc(slices.Clone(locked), func(h hash) bool { return !h.ofContent() && (!h.ofZip() || pkg.Zip == "") })
	if zips := slices.DeleteFunc(slices.Clone(doubts), hash.ofContent); len(zips) >= len(desks) {
		return "", contradiction(pkg) // a registry's full list, which downloads could not explain
	}
	confirmed, sawMac := false, false
	for _, desk := range desks {
		if desk == thisPlatform || len(doubts) == 0 {
			continue
		}
		theirs, err := s.foreignHashes(ctx, rel, desk, slices.ContainsFunc(doubts, hash.ofZip))
		if err != nil {
			return "", fmt.Errorf("check %s against the %s package: %w", lockFileName, desk, err)
		}
		sawMac = sawMac || len(theirs) > 0 && strings.HasPrefix(string(desk), "darwin")
		doubts = slices.DeleteFunc(doubts, func(h hash) bool { return slices.Contains(theirs, h) })
		confirmed = len(doubts) == 0
	}
	switch {
	case confirmed:
		return "The file's hashes match the same release for other platforms.", nil
	case s.source.curated(rel.address) && !slices.ContainsFunc(doubts, hash.ofZip) && (!sawMac || len(doubts) == 0):
		return fmt.Sprintf("The file's hashes could not be checked, since %s lacks the packages to compare them with; it is trusted as the operator's own.", s.source), nil
	}
	return "", contradiction(pkg)
}

func contradiction(pkg stored) error {
	return fmt.Errorf("the %s package (%s) does not match the hashes in %s. If you trust the package, run `terraform providers lock -platform=%s` "+
		"and commit the file; if the file had that platform already, the package has changed: find out why first",
		thisPlatform, pkg.Content, lockFileName, thisPlatform)
}

// foreignHashes returns the hashes of another platform's package, or none if the source lacks it.
// The package is read only if the source does not list the kinds needed, and is not kept.
func (s *Store) foreignHashes(ctx context.Context, rel release, p platform, needZip bool) ([]hash, error) {
	return s.foreign.get(ctx, fmt.Sprintln(rel, p, needZip), memoLifetime, func(ctx context.Context) ([]hash, error) {
		offer, err := s.source.locate(ctx, rel, p)
		if errors.Is(err, errAbsent) {
			return nil, nil
		}
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(offer.hashes, hash.ofContent) && (!needZip || slices.ContainsFunc(offer.hashes, hash.ofZip)) {
			return offer.hashes, nil
		}
		opened, err := offer.open(ctx, s.dir)
		if err != nil {
			return nil, err
		}
		defer opened.Close()
		content, err := hashFiles(opened.files, opened.names)
		if err != nil {
			return nil, err
		}
		return []hash{content, opened.zip}, offer.verify(content, opened.zip)
	})
}
