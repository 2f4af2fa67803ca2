package main

import (
	"context"
	"fmt"
	"net/http"

	"github.com/backstop/backstop/client/rapideye"
	"github.com/backstop/backstop/examples/internal/stage"
	"github.com/backstop/backstop/sandbox"
)

const home = "/inspections/ws_sandbox/task_7/insp_1"

func main() {
	stage.Main(sandbox.Config{}, func(ctx context.Context, s *stage.Stage) error {
		url, err := start(s)
		if err != nil {
			return err
		}
		fmt.Printf("Open %s/sign-in/owner. RapidEye's links die after 15 seconds here, and the page's never do. Ctrl-C stops.\n", url)
		s.FastForward(ctx, 60)
		return nil
	})
}

// start serves a gallery with one inspection, and returns its URL.
func start(s *stage.Stage) (string, error) {
	if _, err := s.RapidEye.AddWalk(sandbox.Walk{TaskID: "task_7", InspectionID: "insp_1", Items: 6}); err != nil {
		return "", err
	}
	api, err := rapideye.New(s.Config().RapidEye.API)
	if err != nil {
		return "", err
	}
	gallery, err := newGallery(api, func(r *http.Request, ref rapideye.Ref) bool {
		return stage.User(r) == "owner" && ref.WorkspaceID == "ws_sandbox" && ref.TaskID == "task_7"
	})
	if err != nil {
		return "", err
	}
	return s.Serve(stage.WithSignIn(gallery, home)), nil
}
