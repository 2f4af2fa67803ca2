package testdb

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
)

// A home is a temporary folder in which a server runs. A shell, whose input is
// a pipe from this process, stops the server and removes the folder when that
// pipe closes. So nothing is left behind, even by a test that is killed.
type home struct {
	dir      string
	account  account
	janitor  *exec.Cmd
	lifeline io.WriteCloser
}

// An account is who a server runs as.
type account struct {
	process *syscall.SysProcAttr
	own     func(path string) error
}

// newHome starts the shell on script, with program as its $1. The folder is
// removed when the script ends.
func newHome(script, program string) (h *home, err error) {
	h = &home{}
	if h.account, err = serverAccount(); err != nil {
		return nil, err
	}
	if h.dir, err = os.MkdirTemp("", "backstop-testdb-"); err != nil {
		return nil, err
	}
	h.janitor = h.command("sh", "-c", script+`; cd / && rm -rf "$2"`, "sh", program, h.dir)
	if h.lifeline, err = h.janitor.StdinPipe(); err == nil {
		err = h.account.own(h.dir)
	}
	if err == nil {
		err = h.janitor.Start()
	}
	if err != nil {
		return nil, errors.Join(err, os.Remove(h.dir))
	}
	return h, nil
}

func (h *home) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.SysProcAttr = h.dir, h.account.process
	// PGPORT and its like must not reach the server.
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "LC_ALL=C"}
	return cmd
}

func (h *home) run(program string, args ...string) error {
	if output, err := h.command(program, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", program, err, output)
	}
	return nil
}

func (h *home) write(name, content string) error {
	path := filepath.Join(h.dir, name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		return err
	}
	return h.account.own(path)
}

func (h *home) close() error { return errors.Join(h.lifeline.Close(), h.janitor.Wait()) }

// findProgram looks on PATH, and then in the last folder that matches pattern.
func findProgram(name, pattern string) (string, error) {
	if path, err := exec.LookPath(name); err == nil {
		return filepath.EvalSymlinks(path)
	}
	if paths, _ := filepath.Glob(filepath.Join(pattern, name)); len(paths) > 0 {
		return paths[len(paths)-1], nil
	}
	return "", fmt.Errorf("%s is %w on PATH or in %s", name, ErrUnavailable, pattern)
}
