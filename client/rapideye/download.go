package rapideye

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/backstop/backstop/client/rapideye/internal/transfer"
)

// Progress is how far the download of one file has come.
type Progress struct {
	// Name is the file's name. In [Client.DownloadAll] it lacks the extension.
	Name string
	// Done goes down if the download has to start again.
	Done int64
	// Total is -1 when unknown.
	Total int64
}

// DownloadVideo saves an inspection's video at path, in constant memory. It
// renews an expired link and resumes a broken or silent stream. The file
// appears, replacing any that was there, only when it is whole. progress may be nil.
func (c *Client) DownloadVideo(ctx context.Context, ref Ref, path string, progress func(Progress)) error {
	_, err := c.save(ctx, c.videoSource(ref), path, false, progress)
	return err
}

// DownloadImage is like [Client.DownloadVideo], for the image of a checklist item.
func (c *Client) DownloadImage(ctx context.Context, ref Ref, itemID, path string, progress func(Progress)) error {
	_, err := c.save(ctx, c.imageSource(ref, itemID, 0), path, false, progress)
	return err
}

// DownloadAll saves an inspection's images and then its video into a folder of
// its own within dir, such as inspection-3b7f/01-beds-made.jpg and
// inspection-3b7f/video.mp4. It returns the paths of the files that it saved,
// even with an error: one file's failure doesn't cost the others. The error is
// a join of each failure, so it matches [ErrNoVideo] if the video isn't ready.
func (c *Client) DownloadAll(ctx context.Context, ref Ref, dir string, progress func(Progress)) (saved []string, err error) {
	var failures []error
	dir = filepath.Join(dir, folderName(ref.trimmed().InspectionID))
	save := func(links source, name string) {
		if ctx.Err() != nil {
			return
		}
		if path, err := c.save(ctx, links, filepath.Join(dir, name), true, progress); err != nil {
			failures = append(failures, err)
		} else {
			saved = append(saved, path)
		}
	}

	checklist, err := c.Checklist(ctx, ref)
	if err == nil {
		sameID := map[string]int{}
		for i, item := range checklist.Items {
			if item.ImageURL != "" {
				// The number keeps names apart, and in the checklist's order.
				save(c.imageSource(ref, item.ID, sameID[item.ID]), fmt.Sprintf("%02d-%s", i+1, cmp.Or(slug(item.Name), "image")))
			}
			sameID[item.ID]++
		}
	} else if !errors.Is(err, ErrNoChecklist) {
		failures = append(failures, err)
	}
	save(c.videoSource(ref), "video")

	if err := ctx.Err(); err != nil && !errors.Is(errors.Join(failures...), err) {
		failures = append(failures, err)
	}
	return saved, errors.Join(failures...)
}

// save downloads beside path, and renames the file when it is whole.
func (c *Client) save(ctx context.Context, links source, path string, addExtension bool, progress func(Progress)) (_ string, err error) {
	name := filepath.Base(path)
	defer func() {
		if err != nil {
			err = fmt.Errorf("downloading %s: %w", name, err)
		}
	}()
	if info, err := os.Stat(path); path == "" || os.IsPathSeparator(path[len(path)-1]) || err == nil && info.IsDir() && !addExtension {
		return "", errors.New("the path is a folder: give a file's name")
	}
	// The link comes first, so that a file that isn't there leaves no folder.
	link, err := links(ctx, false)
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return "", err
	}
	part, err := os.OpenFile(filepath.Join(filepath.Dir(path), "."+rand.Text()+".part"), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return "", err
	}
	defer os.Remove(part.Name())
	defer part.Close()

	job := transfer.Job{
		HTTP: c.downloader(), IdleTimeout: c.loop.Config.Timeout, RetryDelay: c.loop.Config.RetryDelay,
		Link:  link,
		Renew: func(ctx context.Context) (string, error) { return links(ctx, true) },
		Progress: func(done, total int64) {
			if progress != nil {
				progress(Progress{name, done, total})
			}
		},
	}
	extension, err := job.Run(ctx, part)
	if err != nil {
		return "", err
	}
	if addExtension {
		path += extension
	}
	if err := errors.Join(part.Sync(), part.Close()); err != nil {
		return "", err
	}
	return path, os.Rename(part.Name(), path)
}

// downloader is the caller's http.Client, fit for long transfers of signed links.
func (c *Client) downloader() *http.Client {
	own := c.loop.Config.HTTPClient
	downloader := *own
	downloader.Timeout = 0
	downloader.CheckRedirect = func(req *http.Request, via []*http.Request) error {
		req.Header.Del("Referer") // it would carry the signed query
		if len(via) >= 10 {
			return errors.New("too many redirects")
		}
		if err := c.checkLink(req.URL.String()); err != nil || own.CheckRedirect == nil {
			return err
		}
		return own.CheckRedirect(req, via)
	}
	return &downloader
}

var notWord = regexp.MustCompile(`[^\pL\pN\pM]+`)

// slug keeps only letters and digits, which mean nothing to any file system or shell.
func slug(text string) string {
	const longest = 50 // at 4 bytes a letter, still within a name's 255 bytes
	runes := []rune(strings.Trim(notWord.ReplaceAllString(strings.ToLower(text), "-"), "-"))
	return strings.TrimRight(string(runes[:min(len(runes), longest)]), "-")
}

var plainID = regexp.MustCompile(`^[a-z0-9_-]{1,100}$`)

// folderName differs for different ids, also where letter case is ignored.
func folderName(inspectionID string) string {
	if plainID.MatchString(inspectionID) {
		return "inspection-" + inspectionID
	}
	sum := sha256.Sum256([]byte(inspectionID))
	return fmt.Sprintf("inspection-%s.%x", slug(inspectionID), sum[:6])
}
