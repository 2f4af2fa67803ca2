package sandbox

import (
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

// RapidEye documents these routes but shows no answer. Every body, status and error code in this file is assumed.

const cursorPrefix = "after_"

func (r *RapidEye) mount(mux *http.ServeMux) {
	r.route(mux, "GET /v1/inspections", r.inWorkspace(r.list))
	r.route(mux, "GET /v1/inspections/{inspection_id}/video", r.ofInspection(r.video))
	r.route(mux, "GET /v1/inspections/{inspection_id}/findings", r.ofInspection(r.findings))
}

func (r *RapidEye) inWorkspace(handle func(req request, workspace string) reply) func(request) reply {
	return func(req request) reply {
		switch workspace := req.URL.Query().Get("workspace_id"); {
		case !slices.Contains(req.key.scopes, "read:inspections"):
			return refuse(http.StatusForbidden, "insufficient_scope", "The key lacks the scope read:inspections.")
		case workspace == "":
			return refuse(http.StatusBadRequest, "invalid_request", "workspace_id is required.")
		case r.removed[workspace]:
			return refuse(http.StatusNotFound, "not_found", "No such workspace.")
		default:
			return handle(req, workspace)
		}
	}
}

func (r *RapidEye) ofInspection(handle func(*inspection) reply) func(request) reply {
	return r.inWorkspace(func(req request, workspace string) reply {
		in := r.inspections[req.PathValue("inspection_id")]
		if in == nil || in.WorkspaceID != workspace {
			return refuse(http.StatusNotFound, "not_found", "No such inspection in this workspace.")
		}
		return handle(in)
	})
}

func (r *RapidEye) list(req request, workspace string) reply {
	query := req.URL.Query()
	task := query.Get("task_id")
	if task == "" && r.noListing {
		return refuse(http.StatusBadRequest, "invalid_request", "task_id is required.")
	}
	all, from := r.listings[scopedID{workspace, task}], 0
	if cursor := query.Get("cursor"); cursor != "" {
		var err error
		if from, err = strconv.Atoi(strings.TrimPrefix(cursor, cursorPrefix)); err != nil || from < 0 || from > len(all) {
			return refuse(http.StatusBadRequest, "invalid_request", "The cursor is not one of this listing.")
		}
	}
	page := struct {
		Inspections []record `json:"inspections"`
		NextCursor  string   `json:"next_cursor,omitempty"`
	}{Inspections: make([]record, min(r.s.cfg.PageSize, len(all)-from))}
	for i := range page.Inspections {
		page.Inspections[i] = r.listedRecord(all[from+i])
	}
	if next := from + len(page.Inspections); next < len(all) {
		page.NextCursor = cursorPrefix + strconv.Itoa(next)
	}
	return reply{status: http.StatusOK, body: page}
}

func (r *RapidEye) video(in *inspection) reply {
	now := r.s.Now()
	if !in.recorded || now.Before(in.At.Add(in.VideoAfter)) {
		return refuse(http.StatusNotFound, "not_found", "The video is not ready.")
	}
	expires := now.Add(linkLifetime).Truncate(time.Second)
	return reply{status: http.StatusOK, body: object{"url": r.link(in, videoFile, expires), "expires_at": expires}}
}

func (r *RapidEye) findings(in *inspection) reply {
	if !in.done || in.failed() {
		return refuse(http.StatusNotFound, "not_found", "This inspection has no report.")
	}
	return unknownShape(object{"sandbox_inspection_id": in.InspectionID})
}

// unknownShape answers a route whose field names are unknown. Its fields all start with sandbox_, so that
// nobody takes them for the vendor's.
func unknownShape(fields object) reply {
	fields["sandbox_note"] = "The vendor's field names for this answer are unknown. Do not build on these."
	return reply{status: http.StatusOK, body: fields}
}
