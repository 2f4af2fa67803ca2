package stage

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
)

const cookie = "example_user"

// Serve serves a handler on loopback until the stage closes, and returns its URL.
func (s *Stage) Serve(handler http.Handler) string {
	server := httptest.NewServer(handler)
	s.Defer(server.Close)
	return server.URL
}

// WithSignIn stands in for a site's sessions: /sign-in/USER signs anyone in, and leads to home.
func WithSignIn(site http.Handler, home string) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("/", site)
	mux.HandleFunc("GET /sign-in/{user}", func(w http.ResponseWriter, r *http.Request) {
		http.SetCookie(w, &http.Cookie{Name: cookie, Value: r.PathValue("user"), Path: "/", HttpOnly: true})
		http.Redirect(w, r, home, http.StatusSeeOther)
	})
	return mux
}

// User returns who is signed in, or "".
func User(r *http.Request) string {
	c, err := r.Cookie(cookie)
	if err != nil {
		return ""
	}
	return c.Value
}

// A Page is where a visit ended, after any redirects.
type Page struct {
	Status int
	Type   string
	Body   string
}

// Visit makes a request as a user. Any goroutine may call it.
func Visit(t *testing.T, user, method, url string) Page {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), method, url, nil)
	if err != nil {
		t.Error(err)
		return Page{}
	}
	req.AddCookie(&http.Cookie{Name: cookie, Value: user})
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		t.Error(err)
		return Page{}
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		t.Error(err)
	}
	return Page{resp.StatusCode, resp.Header.Get("Content-Type"), string(body)}
}
