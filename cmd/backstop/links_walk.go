package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/schollz/progressbar/v3"

	"github.com/backstop/backstop/client/rapideye"
)

// walkLinks is what `links` shows of one walk: its links, or the files that it saved.
type walkLinks struct {
	InspectionID string     `json:"inspection_id"`
	TaskID       string     `json:"task_id,omitempty"`
	PropertyID   string     `json:"property_id,omitempty"`
	Status       string     `json:"status,omitempty"`
	Reason       string     `json:"reason,omitempty"`
	RecordedAt   *time.Time `json:"recorded_at,omitempty"`
	CompletedAt  *time.Time `json:"completed_at,omitempty"`
	ReportURL    string     `json:"report_url,omitempty"`

	VideoNotReady bool                     `json:"video_not_ready,omitempty"`
	Video         *videoLink               `json:"video,omitempty"`
	Items         []rapideye.ChecklistItem `json:"items,omitempty"`
	Saved         []string                 `json:"saved,omitempty"`
	Error         string                   `json:"error,omitempty"`
}

type videoLink struct {
	URL       string     `json:"url"`
	ExpiresAt *time.Time `json:"expires_at,omitempty"`
}

func newWalkLinks(in rapideye.Inspection) walkLinks {
	w := walkLinks{
		InspectionID: in.InspectionID, TaskID: in.TaskID, PropertyID: in.PropertyID, Status: in.Status, Reason: in.Reason,
		RecordedAt: in.RecordedAt, CompletedAt: in.CompletedAt, ReportURL: in.ReportURL,
	}
	if in.Report != nil {
		w.ReportURL = cmp.Or(w.ReportURL, in.Report.ReportURL)
	}
	return w
}

func (w *walkLinks) link(ctx context.Context, api *rapideye.Client, ref rapideye.Ref, in rapideye.Inspection) error {
	if in.Checklist != nil {
		w.Items = in.Checklist.Items
	}
	link, err := api.VideoLink(ctx, ref)
	if w.VideoNotReady = errors.Is(err, rapideye.ErrNoVideo); w.VideoNotReady {
		return nil
	}
	if err == nil {
		w.Video = &videoLink{link.URL, link.ExpiresAt}
	}
	return err
}

func (w *walkLinks) download(ctx context.Context, api *rapideye.Client, ref rapideye.Ref, dir string) (err error) {
	var bar downloadBar
	defer bar.clear()
	w.Saved, err = api.DownloadAll(ctx, ref, dir, bar.show)
	w.VideoNotReady = errors.Is(err, rapideye.ErrNoVideo)
	if joined, ok := err.(interface{ Unwrap() []error }); ok && w.VideoNotReady && len(joined.Unwrap()) == 1 {
		return errors.New("its video is not ready: run this again later")
	}
	return err
}

// A downloadBar shows one file at a time.
type downloadBar struct {
	last rapideye.Progress
	bar  *progressbar.ProgressBar
}

func (d *downloadBar) show(p rapideye.Progress) {
	if d.bar == nil || p.Name != d.last.Name || p.Total != d.last.Total || p.Done < d.last.Done {
		d.clear()
		d.bar = newProgressBar(p.Total, fmt.Sprintf("%.24s", p.Name), progressbar.OptionShowBytes(true), progressbar.OptionSetWidth(15))
	}
	d.last = p
	_ = d.bar.Set64(p.Done) // a bar that cannot be drawn is no reason to stop
}

func (d *downloadBar) clear() {
	if d.bar != nil {
		_ = d.bar.Finish()
	}
}

func (w walkLinks) print(number, of int) {
	if number > 1 {
		fmt.Println()
	}
	fmt.Printf("Walk %d of %d: inspection %s\n", number, of, cell(w.InspectionID))
	line := func(label, text string) {
		if text != "" {
			fmt.Printf("  %-9s  %s\n", label, cell(text))
		}
	}
	date := func(at *time.Time) string {
		if at == nil {
			return ""
		}
		return at.Local().Format("Mon 2006-01-02 15:04 MST")
	}
	line("Task", w.TaskID)
	line("Home", w.PropertyID)
	line("Recorded", date(w.RecordedAt))
	line("Finished", date(w.CompletedAt))
	line("Status", strings.TrimSuffix(w.Status+": "+w.Reason, ": "))
	line("Report", w.ReportURL)
	switch {
	case w.VideoNotReady:
		line("Video", "not ready yet")
	case w.Video != nil:
		line("Video", w.Video.URL)
		line("  expires", date(w.Video.ExpiresAt))
	}
	for i, item := range w.Items {
		line(fmt.Sprintf("Item %d", i+1), fmt.Sprintf("%s (%s)", item.Name, item.State))
		line("", item.ImageURL)
	}
	for _, path := range w.Saved {
		fmt.Printf("  %-9s  %s\n", "Saved", printable(path))
	}
}
