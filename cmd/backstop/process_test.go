package main

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

const (
	asCommand = "BACKSTOP_TEST_AS_COMMAND"

	// patience is only ever used up by a test that fails.
	patience = time.Minute
)

// noVendor stands in for both APIs until a test names a sandbox.
var noVendor string

// TestMain lets the test binary run as the command itself.
func TestMain(m *testing.M) {
	if os.Getenv(asCommand) != "" {
		main()
		return
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "this test has no sandbox", http.StatusTeapot)
	}))
	defer server.Close()
	noVendor = server.URL
	m.Run()
}

// A cli runs the command as a real process. Its methods that return a cli leave the original as it is.
type cli struct {
	t     *testing.T
	dir   string
	env   []string
	stdin string
}

// newCLI runs the command in an empty folder, with nothing inherited but PATH.
// Each of env is NAME=value, and a later one wins.
func newCLI(t *testing.T, env ...string) cli {
	t.Helper()
	return cli{t: t, dir: t.TempDir()}.with(
		asCommand+"=1", "PATH="+os.Getenv("PATH"), "HOME="+t.TempDir(), "TZ=UTC",
		"GORACE=atexit_sleep_ms=0", "GOCOVERDIR="+t.TempDir(),
		"RAPIDEYE_BASE_URL="+noVendor, "ACRELENS_BASE_URL="+noVendor,
	).with(env...)
}

func (c cli) with(env ...string) cli { c.env = slices.Concat(c.env, env); return c }
func (c cli) in(dir string) cli      { c.dir = dir; return c }
func (c cli) input(stdin string) cli { c.stdin = stdin; return c }

// run waits for the command to end.
func (c cli) run(args ...string) result {
	c.t.Helper()
	return c.start(args...).wait()
}

// ok is run for a command that must exit 0.
func (c cli) ok(args ...string) result {
	c.t.Helper()
	return c.exits(0, args...)
}

// exits is run for a command that must exit with code.
func (c cli) exits(code int, args ...string) result {
	c.t.Helper()
	r := c.run(args...)
	if r.code != code {
		c.t.Fatalf("backstop %s: exit %d, want %d\nstdout: %s\nstderr: %s", strings.Join(args, " "), r.code, code, r.stdout, r.stderr)
	}
	return r
}

// start leaves the command running. It is killed when the test ends.
func (c cli) start(args ...string) *process {
	c.t.Helper()
	return c.startTo(nil, args...)
}

// startTo is start with another standard output, unless stdout is nil.
func (c cli) startTo(stdout io.Writer, args ...string) *process {
	c.t.Helper()
	self, err := os.Executable()
	if err != nil {
		c.t.Fatal(err)
	}
	ctx, kill := context.WithTimeout(context.Background(), 2*patience)
	p := &process{t: c.t, cmd: exec.CommandContext(ctx, self, args...), ended: make(chan struct{})}
	p.cmd.Dir, p.cmd.Env, p.cmd.Stdin = c.dir, c.env, strings.NewReader(c.stdin)
	p.cmd.Stdout, p.cmd.Stderr = &p.stdout, &p.stderr
	if stdout != nil {
		p.cmd.Stdout = stdout
	}
	for _, vendor := range []string{"RAPIDEYE", "ACRELENS"} {
		if c.getenv(vendor+"_BASE_URL") == "" {
			c.t.Fatalf("%s_BASE_URL is empty, which would send the test to the vendor", vendor)
		}
	}
	if err := p.cmd.Start(); err != nil {
		c.t.Fatal(err)
	}
	go func() {
		defer close(p.ended)
		p.err = p.cmd.Wait()
	}()
	c.t.Cleanup(func() {
		kill()
		<-p.ended
		if strings.Contains(p.stderr.String(), "WARNING: DATA RACE") {
			c.t.Errorf("backstop %s: %s", strings.Join(args, " "), p.stderr.String())
		}
	})
	return p
}

func (c cli) getenv(name string) (value string) {
	for _, setting := range c.env {
		if rest, found := strings.CutPrefix(setting, name+"="); found {
			value = strings.TrimSpace(rest)
		}
	}
	return value
}

// A result is how a command ended. The code is -1 if a signal killed it.
type result struct {
	stdout, stderr string
	code           int
}

// A process is a running command.
type process struct {
	t              *testing.T
	cmd            *exec.Cmd
	stdout, stderr transcript
	ended          chan struct{}
	err            error
}

func (p *process) wait() result {
	p.t.Helper()
	<-p.ended
	if _, exited := errors.AsType[*exec.ExitError](p.err); p.err != nil && !exited {
		p.t.Fatal(p.err)
	}
	return result{p.stdout.String(), p.stderr.String(), p.cmd.ProcessState.ExitCode()}
}

// stop sends the signal and waits for the end.
func (p *process) stop(signal os.Signal) result {
	p.t.Helper()
	if err := p.cmd.Process.Signal(signal); err != nil {
		p.t.Fatalf("%v\nstderr: %s", err, p.stderr.String())
	}
	return p.wait()
}

// await waits for standard output or error to match pattern, and returns the match and its groups.
func (p *process) await(pattern string) (match []string) {
	p.t.Helper()
	expression, deadline := regexp.MustCompile(pattern), time.After(patience)
	for over := false; ; {
		output := p.stdout.String() + "\n" + p.stderr.String()
		if match = expression.FindStringSubmatch(output); match != nil {
			return match
		}
		if over {
			p.t.Fatalf("the output never matched %q:\n%s", pattern, output)
		}
		select {
		case <-p.ended:
			over = true
		case <-deadline:
			over = true
		case <-time.After(5 * time.Millisecond):
		}
	}
}

// A transcript can be read while a process writes it.
type transcript struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (t *transcript) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.Write(p)
}

func (t *transcript) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.String()
}

// wantText fails the test unless text holds every one of parts.
func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("want %q in:\n%s", part, text)
		}
	}
}
