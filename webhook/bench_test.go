package webhook_test

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/backstop/backstop/inbox"
	"github.com/backstop/backstop/webhook"
)

func measure(b *testing.B, name string, body []byte, work func() error) {
	b.Helper()
	b.Run(name, func(b *testing.B) {
		b.ReportAllocs()
		b.SetBytes(int64(len(body)))
		for b.Loop() {
			if err := work(); err != nil {
				b.Fatal(err)
			}
		}
	})
}

func BenchmarkVerify(b *testing.B) {
	for _, kilobytes := range []int{1, 16} {
		body := bytes.Repeat([]byte("x"), kilobytes<<10)
		size := fmt.Sprintf("%dKB/", kilobytes)
		for _, v := range []vendor{rapidEye, acreLens} {
			verifier := must(v.newVerifier(webhook.VerifierConfig{Secrets: []string{secret}}))
			header := v.signAt(body, time.Now(), secret)
			measure(b, size+v.name, body, func() error { return verifier.Verify(header, body) })
		}

		library, header := must(standardwebhooks.NewWebhook(secret)), rapidEye.signAt(body, time.Now(), secret)
		measure(b, size+"standard-webhooks", body, func() error { return library.Verify(body, header) })

		mac, sum := hmac.New(sha256.New, []byte(secret)), make([]byte, 0, sha256.Size)
		measure(b, size+"bare HMAC", body, func() error {
			mac.Reset()
			_, err := mac.Write(body)
			mac.Sum(sum)
			return err
		})
	}
}

func BenchmarkRead(b *testing.B) {
	measure(b, "inspection", rapidEye.body, func() error {
		webhook.ReadRapidEye(rapidEye.body, inbox.SourceWebhook)
		return nil
	})
	for name, body := range map[string][]byte{"report": acreLens.body, "batch of 50": fullBatch()} {
		measure(b, name, body, func() error {
			webhook.ReadAcreLens(body, "", inbox.SourceWebhook)
			return nil
		})
	}
}

// The whole accept path but for the network and the store.
func BenchmarkReceive(b *testing.B) {
	receiver := rapidEye.receiver(storeFunc(func(context.Context, ...inbox.Record) (int, error) { return 1, nil }))
	r := rapidEye.request(rapidEye.body)
	measure(b, "inspection", rapidEye.body, func() error {
		r.Body = io.NopCloser(bytes.NewReader(rapidEye.body))
		if w := serve(receiver, r); w.Code != http.StatusOK {
			return fmt.Errorf("status %d", w.Code)
		}
		return nil
	})
}
