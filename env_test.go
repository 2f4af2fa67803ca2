package backstop_test

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/backstop/backstop"
	"github.com/backstop/backstop/inbox"
	"github.com/backstop/backstop/internal/testdb"
	"github.com/backstop/backstop/poller"
	"github.com/backstop/backstop/sandbox"
)

func TestFromEnvTakesValuesAsPeopleTypeThem(t *testing.T) {
	setenv(t, "RAPIDEYE_API_KEY= key\r\n", "RAPIDEYE_API_KEY_PREVIOUS=old", "ACRELENS_WEBHOOK_SECRET=secret\n", "RAPIDEYE_KEY_HEADER=X-Key ",
		"RAPIDEYE_RATE= .5", "ACRELENS_RATE=100\r", "RAPIDEYE_WAIT=1H 30m", "ACRELENS_WAIT=0", "BACKSTOP_POLL_SHARE=1",
		"BACKSTOP_ALLOW_HTTP=Yes", "ACRELENS_MISMATCH_401=TRUE ")
	cfg := backstop.FromEnv()
	check(cfg.Err())
	r, a := cfg.RapidEye, cfg.AcreLens
	equal(t, "text", []string{r.API.Key, r.API.PreviousKey, r.API.KeyHeader, a.Secret}, []string{"key", "old", "X-Key", "secret"})
	equal(t, "numbers", []float64{r.API.Rate, a.API.Rate, r.API.BackgroundShare, a.API.BackgroundShare}, []float64{0.5, 100, 1, 1})
	equal(t, "waits", []time.Duration{r.Poll.Wait, a.Poll.Wait}, []time.Duration{90 * time.Minute, poller.NoWait})
	equal(t, "flags", []bool{r.API.AllowInsecureHTTP, a.MismatchUnauthorized}, []bool{true, true})
}

func TestMistakesInTheEnvironmentAreAllNamed(t *testing.T) {
	box := testdb.SQLite(t).Open(t)
	for _, settings := range [][]string{
		{"RAPIDEYE_RATE=5/s", "ACRELENS_RATE=0", "BACKSTOP_POLL_SHARE=50%", "RAPIDEYE_WAIT=2d", "ACRELENS_WAIT=36", "BACKSTOP_ALLOW_HTTP=maybe"},
		{"RAPIDEYE_RATE=NaN", "ACRELENS_RATE=Inf", "BACKSTOP_POLL_SHARE=1.5", "RAPIDEYE_WAIT=-1h", `ACRELENS_WAIT="1h"`},
		{"RAPIDEYE_WEBHOOK_SECRET=whsec_hush!!", `ACRELENS_WEBHOOK_SECRET="hush"`},
		{"ACRELENS_RATE=al_live_hush_hush_hush", "RAPIDEYE_API_KEY_FILE=hush"},
	} {
		setenv(t, settings...)
		_, err := backstop.New(box, backstop.FromEnv())
		for _, setting := range settings {
			name, _, _ := strings.Cut(setting, "=")
			says(t, err, name)
		}
		equal(t, "shows a secret", strings.Contains(err.Error(), "hush"), false)
	}
	setenv(t, `ACRELENS_API_KEY="hush"`, "RAPIDEYE_API_KEY_PREVIOUS=hush")
	_, err := backstop.New(box, backstop.FromEnv())
	says(t, err, "acrelens: the API key is still in quotes", "rapideye: the API key is empty")
	_, err = backstop.New(nil, backstop.Config{})
	says(t, err, "no inbox")
}

// inFile moves a variable's value to a file, and returns how to change that.
func inFile(t *testing.T, name string) (write func(content string)) {
	path := filepath.Join(t.TempDir(), "value")
	write = func(content string) {
		check(os.WriteFile(path+".new", []byte(content), 0o600))
		check(os.Rename(path+".new", path))
	}
	if value := os.Getenv(name); value != "" {
		write("\uFEFF" + value + "\r\n")
	}
	t.Setenv(name, "")
	t.Setenv(name+"_FILE", path)
	return write
}

func TestBadFilesAreRefused(t *testing.T) {
	setenv(t)
	write := inFile(t, "ACRELENS_WEBHOOK_SECRET")
	says(t, backstop.FromEnv().Err(), "ACRELENS_WEBHOOK_SECRET_FILE must name a readable file")
	for content, cause := range map[string]string{
		"": "is empty", "one\ntwo": "on one line", "\xff\xfek\x00e\x00y\x00": "UTF-8", strings.Repeat("x", 5000): "over 4096 bytes",
	} {
		write(content)
		says(t, backstop.FromEnv().Err(), cause)
	}
	write("secret")
	t.Setenv("ACRELENS_WEBHOOK_SECRET", "secret")
	says(t, backstop.FromEnv().Err(), "unset one")
	setenv(t, "RAPIDEYE_API_KEY_FILE="+t.TempDir())
	says(t, backstop.FromEnv().Err(), "readable file")
}

// accepts reports whether a webhook is acknowledged now.
func (p *partner) accepts() bool {
	p.report(sandbox.Report{})
	events := p.Events()
	return events[len(events)-1].Acknowledged
}

func TestChangedFilesArePickedUpAndBadOnesChangeNothing(t *testing.T) {
	p := newPartner(t)
	fake := p.Sandbox.AcreLens
	writeSecret, writeKey := inFile(t, "ACRELENS_WEBHOOK_SECRET"), inFile(t, "ACRELENS_API_KEY")
	writePrevious := inFile(t, "ACRELENS_WEBHOOK_SECRET_PREVIOUS")
	p.start()
	keyWorks := func() bool {
		_, err := p.Backstop.AcreLens.GetBalance(t.Context())
		return err == nil
	}
	works := func(when string, want ...bool) {
		t.Helper()
		equal(t, "secret and key "+when, []bool{p.accepts(), keyWorks()}, want)
	}
	works("at first", true, true)

	writeSecret("")
	writeKey(`"quoted"`)
	says(t, p.Reload(), "is empty", "in quotes")
	works("after bad files", true, true)

	oldKey := fake.Key()
	writeSecret(fake.RotateSecret())
	fake.RotateKey()
	check(fake.RevokeKey(oldKey))
	works("after a rotation", false, false)
	says(t, p.Reload(), "in quotes")
	works("with the key's file still bad", true, false)

	writeKey(fake.Key())
	writePrevious(fake.Secret())
	writeSecret("the-next-secret")
	check(p.Reload())
	works("by the previous secret", true, true)
	writePrevious("")
	check(p.Reload())
	works("once that is gone", false, true)
}

// A logLines is a log that a test can wait on.
type logLines chan string

func newLog() (logLines, inbox.Option) {
	lines := make(logLines, 1000)
	return lines, inbox.WithLogger(slog.New(slog.NewTextHandler(lines, nil)))
}

func (l logLines) Write(line []byte) (int, error) {
	l <- string(line)
	return len(line), nil
}

func (l logLines) await(t *testing.T, part string) {
	t.Helper()
	for timeout := time.After(time.Minute); ; {
		select {
		case line := <-l:
			if strings.Contains(line, part) {
				return
			}
		case <-timeout:
			t.Fatalf("nothing logged says %q", part)
		}
	}
}

func TestRunKeepsReadingTheFiles(t *testing.T) {
	log, logged := newLog()
	p := newPartner(t, logged)
	write := inFile(t, "ACRELENS_WEBHOOK_SECRET")
	p.start()
	write("")
	p.run()
	log.await(t, "the old one stays")
	write(p.Sandbox.AcreLens.RotateSecret())
	log.await(t, "picked up")
	equal(t, "accepted", p.accepts(), true)
}

func TestPrintingTheSettingsShowsNoSecret(t *testing.T) {
	var cfg backstop.Config
	cfg.AcreLens.Secret, cfg.AcreLens.PreviousSecret, cfg.AcreLens.API.Key = "hush-1", "hush-2", "hush-3"
	if printed := fmt.Sprintf("%v %+v %#v", cfg, cfg, cfg); strings.Contains(printed, "hush") || !strings.Contains(printed, "Secret:REDACTED") {
		t.Errorf("got %s", printed)
	}
}
