package main

import (
	"bufio"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/backstop/backstop/internal/testdb"
	"github.com/backstop/backstop/webhook"
)

func TestServeAcceptsWhatTheStandardWebhooksLibrarySigns(t *testing.T) {
	t.Parallel()
	p := newPartner(t)
	server, base := p.serving("--print")
	signer, err := standardwebhooks.NewWebhook(p.fakes.RapidEye.Secret())
	noError(t, err)
	body, now := "{\n\"event_id\": \"evt_1\", \"event_type\": \"inspection.completed\", \"inspection_id\": \"i_1\"\n}", time.Now()
	signature, err := signer.Sign("evt_1", now, []byte(body))
	noError(t, err)
	header := http.Header{"Webhook-Id": {"evt_1"}, "Webhook-Timestamp": {strconv.FormatInt(now.Unix(), 10)}, "Webhook-Signature": {signature}}

	for route, want := range map[string]int{
		"/webhooks/rapideye": 200, "/webhooks/rapideye/": 200, "//webhooks//RapidEye?x=1": 200,
		"/webhooks/acrelens": 401, "/webhooks": 404, "/rapideye": 404, "/metrics": 404,
	} {
		if code, text := call(t, http.MethodPost, base+route, header, body); code != want {
			t.Errorf("%s: %d %s, want %d", route, code, text, want)
		}
	}
	if code, _ := call(t, http.MethodPost, base+"/webhooks/rapideye", header, body+" "); code != http.StatusUnauthorized {
		t.Errorf("a changed body got %d", code)
	}
	server.await(`"payload"`)
	wantPrinted(t, server.stop(syscall.SIGTERM), "inspection.completed by webhook")
}

func TestServeAcceptsWhatOpenSSLSigns(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("openssl"); err != nil && os.Getenv("BACKSTOP_TEST_REQUIRE") == "" {
		t.Skip(err)
	}
	p := newPartner(t)
	server, base := p.serving("--print")
	body, now := completedReport("rpt_1"), time.Now().Unix()
	openssl := exec.CommandContext(t.Context(), "openssl", "dgst", "-sha256", "-r", "-hmac", p.fakes.AcreLens.Secret())
	openssl.Stdin = strings.NewReader(fmt.Sprintf("%d.%s", now, body))
	digest, err := openssl.Output()
	noError(t, err)

	header := http.Header{"X-Acrelens-Event": {"report.completed"}, "X-Acrelens-Signature": {fmt.Sprintf("t=%d,v1=%.64s", now, digest)}}
	if code, text := call(t, http.MethodPost, base+"/webhooks/acrelens", header, body); code != http.StatusOK {
		t.Fatalf("%d %s", code, text)
	}
	server.await(`"payload"`)
	wantPrinted(t, server.stop(syscall.SIGTERM), "report.completed by webhook")
}

func TestServeDoesTheHalfThatItCan(t *testing.T) {
	t.Parallel()
	p := newPartner(t)
	p.loseReports(1)
	server, base := p.with("RAPIDEYE_API_KEY=", "ACRELENS_WEBHOOK_SECRET=", "ACRELENS_WAIT=0").serving("--log-format", "json")
	server.await("recovered events")
	if code := deliverReport(t, base, "rpt_2", p.fakes.AcreLens.Secret()); code != http.StatusServiceUnavailable {
		t.Errorf("a delivery with no secret set got %d", code)
	}
	r := server.stop(os.Interrupt)
	wantText(t, r.stderr, "RAPIDEYE_API_KEY", "ACRELENS_WEBHOOK_SECRET", "events stay in the inbox")
	for line := range strings.Lines(r.stderr) {
		fromJSON[map[string]any](t, line)
	}
}

func TestSIGTERMFinishesADeliveryInProgress(t *testing.T) {
	t.Parallel()
	p := newPartner(t)
	server, base := p.serving("--print")
	address, body := strings.TrimPrefix(base, "http://"), completedReport("rpt_1")
	header, err := webhook.SignAcreLens(webhook.TypeReportCompleted, []byte(body), time.Now(), p.fakes.AcreLens.Secret())
	noError(t, err)
	conn, err := net.Dial("tcp", address)
	noError(t, err)
	defer conn.Close()
	answers := bufio.NewReader(conn)
	wantAnswer := func(code int) {
		t.Helper()
		resp, err := http.ReadResponse(answers, nil)
		noError(t, err)
		if resp.Body.Close(); resp.StatusCode != code {
			t.Fatalf("got %d, want %d", resp.StatusCode, code)
		}
	}
	fmt.Fprintf(conn, "POST /webhooks/acrelens HTTP/1.1\r\nHost: test\r\nExpect: 100-continue\r\nContent-Length: %d\r\n", len(body))
	noError(t, header.Write(conn))
	fmt.Fprint(conn, "\r\n")
	wantAnswer(http.StatusContinue)

	noError(t, server.cmd.Process.Signal(syscall.SIGTERM))
	waitUntil(t, "new connections are refused", func() bool {
		another, err := net.Dial("tcp", address)
		if err == nil {
			another.Close()
		}
		return err != nil
	})
	fmt.Fprint(conn, body)
	wantAnswer(http.StatusOK)

	r := server.wait()
	if r.code != 0 {
		t.Errorf("exit %d: %s", r.code, r.stderr)
	}
	wantReportsOnce(t, r.stdout+p.ok("reconcile", "--print").stdout, []string{"rpt_1"})
}

func TestServeAndForwardFollowASecretFile(t *testing.T) {
	t.Parallel()
	const before, after = "the-secret-before-rotation", "the-secret-after-rotation"
	file := filepath.Join(t.TempDir(), "secret")
	noError(t, os.WriteFile(file, []byte(before+"\n"), 0o600))
	p := newPartner(t)
	app := newPartnerApp(t, p.fakes.RapidEye.Secret(), before)
	server, base := p.with("ACRELENS_WEBHOOK_SECRET=", "ACRELENS_WEBHOOK_SECRET_FILE="+file).serving("--forward", "acrelens="+app.URL)
	deliverReport(t, base, "rpt_1", before)
	waitUntil(t, "the first report is forwarded", func() bool { return len(app.accepted()) == 1 })

	noError(t, app.acreLens.SetSecrets(after))
	noError(t, os.WriteFile(file, []byte(after+"\r\n"), 0o600))
	server.await("picked up a changed")
	if old, current := deliverReport(t, base, "rpt_2", before), deliverReport(t, base, "rpt_2", after); old != 429 || current != 200 {
		t.Errorf("the old secret got %d and the new one %d", old, current)
	}
	waitUntil(t, "the second report is forwarded", func() bool { return len(app.accepted()) == 2 })
}

func TestHealthAndMetricsReflectTheDatabase(t *testing.T) {
	t.Parallel()
	postgres, err := testdb.Start()
	if errors.Is(err, testdb.ErrUnavailable) && os.Getenv("BACKSTOP_TEST_REQUIRE") == "" {
		t.Skip(err)
	}
	noError(t, err)
	stopPostgres := sync.OnceFunc(func() { noError(t, postgres.Stop()) })
	defer stopPostgres()
	db, err := postgres.CreateDB(t.Context())
	noError(t, err)
	p := newPartnerOn(t, db)
	server, base := p.serving("--metrics", "127.0.0.1:0")
	scrape := "http://" + server.await(`serving metrics" address=(\S+)`)[1] + "/metrics"
	check := func(health, delivery int, metrics ...string) {
		t.Helper()
		if code := deliverReport(t, base, "rpt_1", p.fakes.AcreLens.Secret()); code != delivery {
			t.Errorf("a delivery got %d, want %d", code, delivery)
		}
		if code, _ := call(t, http.MethodGet, base+"/healthz", nil, ""); code != health {
			t.Errorf("/healthz: %d, want %d", code, health)
		}
		_, text := call(t, http.MethodGet, scrape, nil, "")
		wantText(t, text, append(metrics, `backstop_deliveries_total{outcome="stored",vendor="acrelens"} 1`)...)
	}
	check(200, 200, "backstop_inbox_up 1", `backstop_events_waiting{vendor="acrelens"} 1`)
	stopPostgres()
	check(503, 503, "backstop_inbox_up 0")
}
