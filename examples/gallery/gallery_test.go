package main

import (
	"html"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/backstop/backstop/client/rapideye"
	"github.com/backstop/backstop/examples/internal/stage"
	"github.com/backstop/backstop/sandbox"
)

func setup(t *testing.T) (*stage.Stage, string) {
	s := stage.Test(t, sandbox.Config{})
	url, err := start(s)
	stage.Check(t, err)
	return s, url
}

func TestThePagesFilesOutliveTheirLinks(t *testing.T) {
	s, url := setup(t)
	sources := regexp.MustCompile(`src="([^"]+)"`).FindAllStringSubmatch(stage.Visit(t, "owner", "GET", url+home).Body, -1)

	for day := range 2 {
		files := map[string]int{}
		for _, source := range sources {
			files[stage.Visit(t, "owner", "GET", url+html.UnescapeString(source[1])).Type]++
		}
		if diff := cmp.Diff(map[string]int{"video/webm": 1, "image/png": 6}, files); diff != "" {
			t.Errorf("files on day %d (-want +got):\n%s", day, diff)
		}
		if calls := s.RapidEye.Stats().Calls["GET /v1/inspections"]; calls != day+1 {
			t.Errorf("%d listings by day %d, want one a day", calls, day)
		}
		s.Advance(24 * time.Hour)
	}
}

func TestOnlyTheTasksOwnerSeesIt(t *testing.T) {
	s, url := setup(t)
	_, err := s.RapidEye.AddWalk(sandbox.Walk{TaskID: "task_8", InspectionID: "insp_2"})
	stage.Check(t, err)
	video := rapideye.Ref{WorkspaceID: "ws_sandbox", TaskID: "task_7", InspectionID: "insp_1"}.VideoAddress("/media")

	for _, c := range []struct {
		user, path string
		want       int
	}{
		{"", home, http.StatusForbidden},
		{"stranger", video, http.StatusForbidden},
		{"owner", "/inspections/ws_sandbox/task_8/insp_2", http.StatusForbidden},
		{"owner", "/inspections/ws_sandbox/task_7/insp_2", http.StatusNotFound},
	} {
		if got := stage.Visit(t, c.user, "GET", url+c.path).Status; got != c.want {
			t.Errorf("%s as %q: %d, want %d", c.path, c.user, got, c.want)
		}
	}
}

func TestSaysWhatIsMissing(t *testing.T) {
	s, url := setup(t)
	_, err := s.RapidEye.AddWalk(sandbox.Walk{TaskID: "task_7", InspectionID: "insp_2", NoChecklist: true, VideoAfter: time.Hour})
	stage.Check(t, err)

	page := stage.Visit(t, "owner", "GET", url+"/inspections/ws_sandbox/task_7/insp_2").Body
	if !strings.Contains(page, "not ready yet") || !strings.Contains(page, "no checklist") || strings.Contains(page, "src=") {
		t.Errorf("want a page with no video and no checklist, got:\n%s", page)
	}
}
