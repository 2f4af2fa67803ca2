package main

import (
	"bytes"
	"context"
	"errors"
	"os"
	"runtime/pprof"
	"slices"

	"github.com/google/pprof/profile"
)

const harnessLabel = "harness"

// unprofiled keeps work, and the goroutines that it starts, out of the profile.
func unprofiled(work func()) {
	pprof.Do(context.Background(), pprof.Labels(harnessLabel, "yes"), func(context.Context) { work() })
}

func (b *bench) startProfile() (stop func()) {
	if b.profile == "" || !b.ours {
		return func() {}
	}
	var raw bytes.Buffer
	check(pprof.StartCPUProfile(&raw))
	return func() {
		pprof.StopCPUProfile()
		part := must(profile.Parse(&raw))
		part.Sample = slices.DeleteFunc(part.Sample, func(s *profile.Sample) bool { return s.Label[harnessLabel] != nil })
		b.profiles = append(b.profiles, part)
	}
}

func (b *bench) writeProfile() {
	if b.profile == "" {
		return
	}
	if len(b.profiles) == 0 {
		check(errors.New("no profile was written: these rows time nothing in this process"))
	}
	merged, file := must(profile.Merge(b.profiles)), must(os.Create(b.profile))
	check(errors.Join(merged.Write(file), file.Close()))
}
