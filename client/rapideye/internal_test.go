package rapideye

import (
	"context"
	"errors"
	"net/url"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/backstop/backstop/client"
)

func TestCacheIsBounded(t *testing.T) {
	var c cache[int]
	now := time.Now()
	get := func(i int) {
		got, err := c.get(t.Context(), Ref{InspectionID: strconv.Itoa(i)}, now, func(context.Context) (int, time.Time, error) {
			return i, now.Add(time.Minute), nil
		})
		if got != i || err != nil {
			t.Fatalf("want %d, got %d, %v", i, got, err)
		}
	}
	for i := range maxCached + 50 {
		get(i)
	}
	full := len(c.kept)
	now = now.Add(time.Minute)
	get(0)
	if full != maxCached || len(c.kept) != 1 || len(c.running) != 0 {
		t.Errorf("kept %d, then %d; %d running", full, len(c.kept), len(c.running))
	}
}

func TestPagesOfEverNewRecordsStop(t *testing.T) {
	l := listing{cursors: map[string]bool{}, ids: map[string]bool{}}
	for i := 1; i <= maxPages; i++ {
		l.saw(strconv.Itoa(i))
		if why := l.turn(page{cursor: strconv.Itoa(i)}); (why != "") != (i == maxPages) {
			t.Fatalf("page %d: %q", i, why)
		}
	}
}

// Each reader gives what identifies its answer, or ErrUnexpectedShape.
func FuzzReaders(f *testing.F) {
	f.Add([]byte(`{"data":[{"inspection_id":7,"status":"x","recorded_at":1,"report":{"status":"ready"}}],"meta":{"total":9}}`))
	f.Add([]byte(`{"url":"https://files.test/v","expires_at":"2026-01-01T00:00:00Z"}`))
	f.Add([]byte(`[null,{"inspection_id":"a/../b","status":"failed","checklist":{"items":[{"id":1}]}}]`))
	f.Fuzz(func(t *testing.T, raw []byte) {
		check := func(err error, sound bool) {
			if err == nil && !sound || err != nil && !errors.Is(err, client.ErrUnexpectedShape) {
				t.Errorf("%q gave %v", raw, err)
			}
		}
		answer := client.Response{Status: 200, Body: raw}
		link, err := readVideoLink(answer, &url.URL{Host: "api.test", Path: "/video"})
		check(err, link.URL != "")
		p, err := readPage(answer)
		check(err, p.records != nil)
		p.signOfMore(len(p.records), false)
		for _, record := range p.records {
			in, err := readInspection(record)
			check(err, in.InspectionID != "" && in.Status != "" && (!in.Completed() || in.Recorded() && !in.Failed()))
		}
		for _, name := range []string{folderName(string(raw)), "01-" + slug(string(raw))} {
			if !filepath.IsLocal(name) || strings.ContainsAny(name, `/\:`) || len(name) > 250 {
				t.Errorf("%q gave the name %q", raw, name)
			}
		}
	})
}
