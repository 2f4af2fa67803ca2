package sandbox_test

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/backstop/backstop/sandbox"
)

const (
	m    = time.Minute
	h    = time.Hour
	week = 7 * 24 * h
)

func walkNow(w *world)   { must(w.RapidEye.AddWalk(sandbox.Walk{})) }
func reportNow(w *world) { must(w.AcreLens.AddReport(sandbox.Report{At: w.Now()})) }

func TestRetrySchedules(t *testing.T) {
	once := []time.Duration{0}
	rapidEye := []time.Duration{0, m, 6 * m, 36 * m, 2*h + 36*m, 14*h + 36*m}
	acreLens := []time.Duration{0, m, 6 * m, 36 * m, 2*h + 36*m, 10*h + 36*m, 34*h + 36*m}
	hangUp := func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }
	for code, want := range map[int][2][]time.Duration{
		200: {once, once}, 204: {once, once},
		302: {rapidEye, once}, 307: {rapidEye, once},
		400: {rapidEye, once}, 401: {rapidEye, once}, 410: {rapidEye, once},
		408: {rapidEye, acreLens}, 429: {rapidEye, acreLens}, 500: {rapidEye, acreLens}, 503: {rapidEye, acreLens},
		0: {rapidEye, acreLens},
	} {
		for i, happen := range []func(*world){walkNow, reportNow} {
			w := setup(t, sandbox.Config{})
			if w.answerWith(status(code)); code == 0 {
				w.answerWith(hangUp)
			}
			happen(w)
			// A followed redirect would show as one more arrival.
			arrived, truth := w.advance(week), w.Events()[0]
			name := fmt.Sprint(truth.Vendor, " answered ", code)
			equal(t, name, times(arrived), want[i])
			equal(t, name+": attempts", truth.Attempts, len(want[i]))
			equal(t, name+": acknowledged", truth.Acknowledged, code/100 == 2)
		}
	}
}

func TestAReportIsRetriedThoughItsBatchWasAcknowledged(t *testing.T) {
	w := setup(t, sandbox.Config{})
	w.answerWith(func(rw http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-AcreLens-Event") != "batch.completed" {
			rw.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	must(w.AcreLens.AddBatch(sandbox.Batch{Reports: make([]sandbox.Report, 2)}))
	w.Advance(week)
	equal(t, "attempts", each(w.Events(), func(e sandbox.Event) int { return e.Attempts }), []int{7, 7, 1})
}

func TestTimeouts(t *testing.T) {
	for want, happen := range map[time.Duration]func(*world){10 * time.Second: walkNow, 30 * time.Second: reportNow} {
		var deadline, sent time.Time
		w := setup(t, sandbox.Config{Client: &http.Client{Transport: roundTripFunc(func(r *http.Request) (*http.Response, error) {
			deadline, _ = r.Context().Deadline()
			sent = time.Now()
			return nil, context.DeadlineExceeded
		})}})
		happen(w)
		before := time.Now()
		w.Advance(0)
		if set := deadline.Add(-want); set.Before(before) || set.After(sent) {
			t.Errorf("want a timeout of %v, got about %v", want, deadline.Sub(sent))
		}
		w.Advance(m)
		equal(t, "attempts after a timeout", w.Events()[0].Attempts, 2)
	}
}

func mac(key []byte, text string) []byte {
	sum := hmac.New(sha256.New, key)
	sum.Write([]byte(text))
	return sum.Sum(nil)
}

// checkRapidEyeSignatures works both headers out from the vendor's page, without the webhook package.
func checkRapidEyeSignatures(t *testing.T, a arrival, secrets ...string) {
	t.Helper()
	id, stamp := a.body.Get("event_id").Str, fmt.Sprint(epoch.Add(a.after).Unix())
	standard, deprecated := []string{}, "t="+stamp
	for _, secret := range secrets {
		key := must(base64.StdEncoding.DecodeString(strings.TrimPrefix(secret, "whsec_")))
		standard = append(standard, "v1,"+base64.StdEncoding.EncodeToString(mac(key, id+"."+stamp+"."+a.body.Raw)))
		deprecated += fmt.Sprintf(",v1=%x", mac(key, stamp+"."+a.body.Raw))
	}
	names := []string{"Webhook-Id", "Webhook-Timestamp", "Webhook-Signature", "X-RapidEye-Signature", "User-Agent", "Content-Type"}
	equal(t, "headers", each(names, a.header.Get),
		[]string{id, stamp, strings.Join(standard, " "), deprecated, "RapidEye-Webhooks/1", "application/json"})
}

func TestRapidEyeSignsEachAttemptAndOverlapsSecrets(t *testing.T) {
	w := setup(t, sandbox.Config{})
	old := w.RapidEye.Secret()
	w.answerWith(status(500))
	walkNow(w)
	first := w.advance(0)[0]
	checkRapidEyeSignatures(t, first, old)

	current := w.RapidEye.RotateSecret()
	w.answerWith(nil)
	retry := w.advance(week - time.Second)[0]
	equal(t, "the retry's body", retry.body.Raw, first.body.Raw)
	checkRapidEyeSignatures(t, retry, current, old)
	walkNow(w)
	checkRapidEyeSignatures(t, w.advance(time.Second)[0], current, old)
	walkNow(w)
	checkRapidEyeSignatures(t, w.advance(0)[0], current)

	afterLeak := w.RapidEye.RotateSecret()
	w.RapidEye.EndRotation()
	walkNow(w)
	checkRapidEyeSignatures(t, w.advance(0)[0], afterLeak)
}

func TestAcreLensRotatesAtOnceAndNumbersEachAttempt(t *testing.T) {
	w := setup(t, sandbox.Config{})
	w.answerWith(status(429))
	reportNow(w)
	arrived := w.advance(0)
	secrets := []string{w.AcreLens.Secret(), w.AcreLens.RotateSecret()}
	arrived = append(arrived, w.advance(m)...)
	equal(t, "types", types(arrived), []string{"report.completed", "report.completed"})
	for i, a := range arrived {
		stamp := fmt.Sprint(epoch.Add(a.after).Unix())
		equal(t, "signature", a.header.Get("X-AcreLens-Signature"), fmt.Sprintf("t=%s,v1=%x", stamp, mac([]byte(secrets[i]), stamp+"."+a.body.Raw)))
	}
	if secrets[0] == secrets[1] || arrived[0].header.Get("X-AcreLens-Delivery") == arrived[1].header.Get("X-AcreLens-Delivery") {
		t.Error("the secret and the delivery id should both have changed")
	}
}

func TestRapidEyeDecidesAgainBeforeEveryAttempt(t *testing.T) {
	for problem, stop := range map[string]func(*sandbox.RapidEye){
		"integration paused":     func(r *sandbox.RapidEye) { r.SetPaused(true) },
		"workspace removed":      func(r *sandbox.RapidEye) { r.RemoveWorkspace("ws_sandbox") },
		"no key holds the scope": func(r *sandbox.RapidEye) { ok(t, r.SetScopes(r.Key(), "read:reservations")) },
		"no webhook URL":         func(r *sandbox.RapidEye) { ok(t, r.DeliverTo("")) },
	} {
		w := setup(t, sandbox.Config{})
		w.answerWith(status(500))
		walkNow(w)
		equal(t, "first attempts", len(w.advance(0)), 1)
		stop(w.RapidEye)
		walkNow(w)
		w.Advance(m)
		w.RapidEye.SetPaused(false)
		w.RapidEye.RotateKey()
		ok(t, w.RapidEye.DeliverTo(w.receiver))
		equal(t, problem+": sent later", len(w.advance(week)), 0)
		equal(t, "problems", each(w.Events(), func(e sandbox.Event) string { return e.Problem }), []string{problem, problem})
	}
}

func TestEachFamilyNeedsItsOwnScope(t *testing.T) {
	for scope, want := range map[string]string{
		"read:inspections": "inspection.recording_completed", "read:workspaces": "workspace.updated", "read:reservations": "reservation.updated",
	} {
		w := setup(t, sandbox.Config{})
		ok(t, w.RapidEye.SetScopes(w.RapidEye.Key(), scope))
		walkNow(w)
		w.RapidEye.ChangeWorkspace("")
		w.RapidEye.ChangeReservation(sandbox.Reservation{})
		equal(t, scope, types(w.advance(0)), []string{want})
	}
}

func TestReceiversMustBeOnLoopback(t *testing.T) {
	const remote = "https://partner.invalid/hook"
	w := setup(t, sandbox.Config{})
	refused(t, w.RapidEye.DeliverTo(remote), "not loopback")
	refused(t, w.RapidEye.DeliverTo("localhost:8080"), "needs http://")
	ok(t, w.RapidEye.DeliverTo(" http://LOCALHOST:8080/hook\n"))
	_, err := sandbox.Start(sandbox.Config{AcreLens: sandbox.Account{WebhookURL: remote}})
	refused(t, err, "not loopback")
	order := strings.Replace(anOrder, "{", `{"webhook_url":"`+remote+`",`, 1)
	equal(t, "a remote webhook_url", w.submit("/v1/analyze", order).status, 422)
	ok(t, setup(t, sandbox.Config{AllowRemote: true}).RapidEye.DeliverTo(remote))
}
