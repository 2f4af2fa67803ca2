// Package stub points the clients' tests at scripted servers.
package stub

import (
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/backstop/backstop/client"
)

// Key is the API key of every stub's settings.
const Key = "current-test-key"

// Serve starts a server on loopback, and returns settings that call it without delay.
func Serve(t testing.TB, handler http.HandlerFunc) client.Config {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return client.Config{
		Key: Key, BaseURL: server.URL, HTTPClient: server.Client(),
		Rate: 1e6, RetryDelay: time.Microsecond, Logger: slog.New(slog.DiscardHandler),
	}
}

// InMemory returns default settings whose requests go straight to handler, for
// tests on testing/synctest's clock.
func InMemory(handler http.HandlerFunc) client.Config {
	transport := Transport(func(req *http.Request) (*http.Response, error) {
		recorder := httptest.NewRecorder()
		handler(recorder, req)
		if err := req.Context().Err(); err != nil {
			return nil, err
		}
		return recorder.Result(), nil
	})
	return client.Config{
		Key: Key, BaseURL: "http://127.0.0.1", HTTPClient: &http.Client{Transport: transport},
		Logger: slog.New(slog.DiscardHandler),
	}
}

// Transport is a function as an http.RoundTripper.
type Transport func(*http.Request) (*http.Response, error)

// RoundTrip calls the function.
func (f Transport) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// Reply answers with a status, a body and pairs of header names and values.
func Reply(status int, body string, header ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for i := 0; i < len(header); i += 2 {
			w.Header().Set(header[i], header[i+1])
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

// Script has each handler answer one request, and the last one all the rest.
// It counts the requests in calls.
func Script(calls *atomic.Int64, handlers ...http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		handlers[min(int(calls.Add(1)), len(handlers))-1](w, r)
	}
}

// Cut closes the connection without an answer.
func Cut(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

// Hang answers nothing until the client gives up.
func Hang(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

// RoundTrips checks that no field of payload is lost or changed by a T.
func RoundTrips[T any](t *testing.T, payload string) T {
	t.Helper()
	var model T
	var want, got any
	err := json.Unmarshal([]byte(payload), &model)
	encoded, encodeErr := json.Marshal(model)
	if err := errors.Join(err, encodeErr, json.Unmarshal([]byte(payload), &want), json.Unmarshal(encoded, &got)); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%T (-sent +kept):\n%s", model, diff)
	}
	return model
}
