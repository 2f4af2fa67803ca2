package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/backstop/backstop/client"
	"github.com/backstop/backstop/client/rapideye"
	"github.com/backstop/backstop/internal/ident"
	"github.com/backstop/backstop/webhook"
)

type linksRequest struct {
	workspace, task, inspection string
	dir                         string
	asJSON                      bool
}

func (a *app) linksCommand() *cobra.Command {
	var req linksRequest
	cmd := &cobra.Command{
		Use:   "links --workspace W (--task T | --inspection ID|REPORT_URL)",
		Short: "Print fresh links to a walk's video and images, or download them",
		Long: `Prints each walk of a RapidEye task, or one inspection, with its date, its report
and fresh links to its video and images. Needs RAPIDEYE_API_KEY, and no database.

With --download it saves the files, in a folder for each walk. If a video is not
ready it still saves the images, and exits 1.`,
		Example: `  backstop links --workspace ws_123 --task task_abc
  backstop links --workspace ws_123 --inspection https://app.rapideyeinspections.com/reports/3b7f1a90 --download walks`,
		Args: takesArgs(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := req.check(); err != nil {
				return usageError{err}
			}
			cfg, err := a.settings()
			if err != nil {
				return err
			}
			if cfg.RapidEye.API.Key == "" {
				return usagef("links come from RapidEye's API: set RAPIDEYE_API_KEY")
			}
			api, err := rapideye.New(cfg.RapidEye.API)
			if err != nil {
				return usageError{err}
			}
			return req.run(cmd.Context(), api)
		},
	}
	textFlag(cmd.Flags(), &req.workspace, "workspace", "the workspace's id")
	textFlag(cmd.Flags(), &req.task, "task", "your id for the task")
	textFlag(cmd.Flags(), &req.inspection, "inspection", "an inspection's id, or the address of its report")
	textFlag(cmd.Flags(), &req.dir, "download", "save the files under this `folder`")
	cmd.Flags().BoolVar(&req.asJSON, "json", false, "print the walks as JSON")
	return cmd
}

// check also takes the inspection's id out of a pasted address.
func (r *linksRequest) check() (err error) {
	if info, err := os.Stat(r.dir); err == nil && !info.IsDir() {
		return fmt.Errorf("--download needs a folder, and %s is a file", r.dir)
	}
	switch {
	case r.workspace == "":
		return errors.New("--workspace is required: it is the workspace_id of any of the task's events")
	case (r.task == "") == (r.inspection == ""):
		return errors.New("give either --task or --inspection")
	case r.task != "":
		err = ident.Check(webhook.KindTask, r.task)
	default:
		r.inspection, err = pastedInspectionID(r.inspection)
	}
	return errors.Join(ident.Check(webhook.KindWorkspace, r.workspace), err)
}

// pastedInspectionID takes an id, a report_url or a video_url, with whatever a
// mail or a chat put around it. The address itself is never fetched.
func pastedInspectionID(pasted string) (string, error) {
	id := strings.TrimRight(strings.TrimLeft(pasted, `<("'`), `>)"'.,`)
	if !strings.Contains(id, "/") {
		return id, ident.Check(webhook.KindInspection, id)
	}
	if address, err := url.Parse(id); err == nil {
		steps := strings.Split(strings.TrimRight(address.Path, "/"), "/")
		for i := len(steps) - 1; i > 0; i-- {
			if steps[i-1] == "reports" || steps[i-1] == "inspections" {
				return steps[i], ident.Check(webhook.KindInspection, steps[i])
			}
		}
	}
	return "", errors.New("--inspection needs an id, or a report's address that ends in /reports/ID")
}

func (r linksRequest) run(ctx context.Context, api *rapideye.Client) error {
	found, failure := r.find(ctx, api)
	if len(found) == 0 {
		return failure
	}
	walks := make([]walkLinks, 0, len(found))
	for _, in := range found {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		walk, ref := newWalkLinks(in), rapideye.Ref{WorkspaceID: r.workspace, TaskID: in.TaskID, InspectionID: in.InspectionID}
		var err error
		if r.dir == "" {
			err = walk.link(ctx, api, ref, in)
		} else {
			err = walk.download(ctx, api, ref, r.dir)
		}
		if err = errors.Join(in.Check(), err); err != nil {
			walk.Error = err.Error()
			failure = errors.Join(failure, fmt.Errorf("inspection %s: %w", in.InspectionID, err))
		}
		if walks = append(walks, walk); !r.asJSON {
			walk.print(len(walks), len(found))
		}
	}
	if r.asJSON {
		failure = errors.Join(failure, writeJSON(os.Stdout, walks))
	}
	return failure
}

// find returns the walks that could be read, oldest first, even with an error.
func (r linksRequest) find(ctx context.Context, api *rapideye.Client) (walks []rapideye.Inspection, failure error) {
	if r.task == "" {
		return r.findInspection(ctx, api)
	}
	for in, err := range api.Inspections(ctx, r.workspace, r.task) {
		if failure = errors.Join(failure, err); err == nil && in.TaskID == r.task {
			walks = append(walks, in)
		}
	}
	if len(walks) == 0 && failure == nil {
		return nil, fmt.Errorf("RapidEye shows no walk of task %q in workspace %q: check both ids", r.task, r.workspace)
	}
	// One with no date is still being recorded.
	now := time.Now()
	slices.SortStableFunc(walks, func(a, b rapideye.Inspection) int {
		return cmp.Or(a.RecordedAt, a.CompletedAt, &now).Compare(*cmp.Or(b.RecordedAt, b.CompletedAt, &now))
	})
	return walks, failure
}

func (r linksRequest) findInspection(ctx context.Context, api *rapideye.Client) ([]rapideye.Inspection, error) {
	ref := rapideye.Ref{WorkspaceID: r.workspace, InspectionID: r.inspection}
	in, err := api.Inspection(ctx, ref)
	switch {
	case err == nil:
		return []rapideye.Inspection{in}, nil
	case errors.Is(err, client.ErrNotFound):
		return nil, fmt.Errorf("RapidEye shows no inspection %q in workspace %q: check both ids", r.inspection, r.workspace)
	case errors.Is(err, client.ErrValidation) || errors.Is(err, client.ErrForbidden):
		// The workspace may be one that cannot be listed, and the video needs no listing.
		if _, videoErr := api.VideoLink(ctx, ref); videoErr == nil {
			return []rapideye.Inspection{{InspectionID: r.inspection}}, fmt.Errorf("for the date and the images, use --task: %w", err)
		}
	}
	return nil, err
}
