package main

import (
	"os"
	"testing"

	"github.com/backstop/backstop/sandbox"
)

// toolsSetup returns a sandbox in real time, and the command set up for it.
func toolsSetup(t *testing.T) (*sandbox.Sandbox, cli) {
	t.Helper()
	t.Parallel()
	sb, err := sandbox.Start(sandbox.Config{RealTime: true, RateLimit: sandbox.NoLimit})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = sb.Close() })
	return sb, newCLI(t, sb.Env()...).with("RAPIDEYE_RATE=1000", "ACRELENS_RATE=1000")
}

func walked(t *testing.T, sb *sandbox.Sandbox, walk sandbox.Walk) sandbox.Walk {
	t.Helper()
	walk, err := sb.RapidEye.AddWalk(walk)
	if err != nil {
		t.Fatal(err)
	}
	return walk
}

func wantNoFiles(t *testing.T, dir string) {
	t.Helper()
	if files, err := os.ReadDir(dir); err != nil || len(files) > 0 {
		t.Errorf("%s holds %v, %v", dir, files, err)
	}
}
