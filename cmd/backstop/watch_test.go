package main

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/backstop/backstop/inbox"
)

// listedWatches returns the first column of watch list, sorted.
func (c cli) listedWatches() (keys []string) {
	c.t.Helper()
	for line := range strings.Lines(c.ok("watch", "list").stdout) {
		if key := strings.Fields(line)[0]; key != "WATCH" {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}

func TestEmptyOrBadInputWatchesNothing(t *testing.T) {
	t.Parallel()
	c := newCLI(t)
	wantText(t, c.ok("watch", "rapideye", "--workspace", "ws_1", "-").stdout, "added 0 watches")
	c.exits(exitUsage, "watch", "rapideye", "--workspace", "ws_1", "")
	wantText(t, c.input("rpt_1\nnot an id\n").exits(exitUsage, "watch", "acrelens", "-").stderr, "line 2", "nothing was changed")
	if keys := c.listedWatches(); keys != nil {
		t.Errorf("watching %q", keys)
	}
}

func TestRemoveTakesWhatWatchTakesAndWhatTheListShows(t *testing.T) {
	t.Parallel()
	p := newPartner(t)
	namings := [][]string{{"acrelens", "rpt_1", " rpt_1 "}, {"RapidEye", "--workspace", "ws_1"}, {"rapideye", "--workspace", "ws_1", "a:b%"}, {"rapideye", "-"}}
	c := p.input("ws_2,task_2\nws_2,task_2\n")
	for _, naming := range namings {
		wantText(t, c.ok(append([]string{"watch"}, naming...)...).stdout, "added 1 watch")
	}
	wantText(t, c.ok("watch", "acrelens", "rpt_1", "--json").stdout, `"added": 0`, `"known": 1`)
	want := []string{"acrelens:report:rpt_1", "rapideye:task:ws_1:a%3Ab%25", "rapideye:task:ws_2:task_2", "rapideye:workspace:ws_1"}
	if got := c.listedWatches(); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	for _, naming := range namings {
		wantText(t, c.ok(append([]string{"watch", "remove"}, naming...)...).stdout, "removed 1 watch")
	}

	box := p.store("rapideye", `{"event_type":"inspection.failed","workspace_id":"ws:3","inspection_id":"i%1"}`)
	_, err := box.AddWatches(t.Context(), inbox.Watch{WatchKey: inbox.WatchKey{Vendor: "acrelens", Kind: "batch", ID: "bat_1"}})
	noError(t, err)
	wantText(t, c.ok(append([]string{"watch", "remove"}, c.listedWatches()...)...).stdout, "removed 3 watches")
	if keys := c.listedWatches(); keys != nil {
		t.Errorf("still watching %q", keys)
	}
}

func TestALongListIsAddedWholeAndListedInPart(t *testing.T) {
	t.Parallel()
	var input strings.Builder
	for i := range watchesAtOnce + 1 {
		fmt.Fprintf(&input, "rpt_%d\n", i)
	}
	c := newCLI(t)
	wantText(t, c.input(input.String()).ok("watch", "acrelens", "-").stdout, fmt.Sprintf("added %d watches", watchesAtOnce+1))
	r := c.ok("watch", "list", "--json")
	wantText(t, r.stderr, "--limit")
	if n := len(fromJSON[[]inbox.Watch](t, r.stdout)); n != 50 {
		t.Errorf("listed %d", n)
	}
}
