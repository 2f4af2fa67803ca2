package transfer

import (
	"errors"
	"fmt"
	"mime"
	"net/http"
	"path"
	"strings"
)

// version tells one state of a file from another. Comparing it here does the
// job of If-Range, without trusting the server to honour that.
type version struct {
	size           int64 // -1 when unknown
	etag, modified string
	extension      string
}

func (v version) differs(other version) bool {
	differ := func(a, b string) bool { return a != "" && b != "" && a != b }
	return v.size >= 0 && v.size != other.size || differ(v.etag, other.etag) || differ(v.modified, other.modified)
}

// place sets j.done to where resp's body belongs in the file. Where that is in
// any doubt, the download starts again.
func (j *Job) place(resp *http.Response) error {
	if err := j.checkAnswer(resp); err != nil {
		return err
	}
	got := version{resp.ContentLength, resp.Header.Get("ETag"), resp.Header.Get("Last-Modified"), extension(resp)}
	var first, last int64
	if span := resp.Header.Get("Content-Range"); span != "" || resp.StatusCode == http.StatusPartialContent {
		_, err := fmt.Sscanf(span, "bytes %d-%d/%d", &first, &last, &got.size)
		if err != nil || first < 0 || first > j.done || last < first || last >= got.size ||
			resp.ContentLength >= 0 && resp.ContentLength != last-first+1 {
			return j.restart("the server sent a range that doesn't fit")
		}
	} else if j.done > 0 && (got.size < 0 || got.size != j.version.size) {
		// It could be the whole file, or only the rest.
		return j.restart("the server ignored the range")
	}
	if first == 0 {
		j.version = got
	} else if j.version.differs(got) {
		return j.restart("the file changed during the download")
	}
	j.done, j.version.size = first, got.size
	return nil
}

func (j *Job) checkAnswer(resp *http.Response) error {
	switch status := resp.StatusCode; status {
	case http.StatusOK, http.StatusPartialContent:
	case http.StatusBadRequest, http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound, http.StatusGone:
		return fmt.Errorf("%w: HTTP %d", errExpired, status)
	case http.StatusRequestedRangeNotSatisfiable, http.StatusNotImplemented:
		return j.restart(fmt.Sprintf("the server refused the range: HTTP %d", status))
	default:
		return fmt.Errorf("HTTP %d", status)
	}
	if mediaType(resp) == "text/html" {
		return fmt.Errorf("%w: it led to a web page", errExpired)
	}
	if encoding := resp.Header.Get("Content-Encoding"); encoding != "" && !strings.EqualFold(encoding, "identity") {
		return finalError{errors.New("the server compressed the file, although asked not to")}
	}
	return nil
}

func mediaType(resp *http.Response) string {
	name, _, _ := mime.ParseMediaType(resp.Header.Get("Content-Type")) // a bad one is as good as none
	return name
}

// extensions is a closed list, so that no server can name a file .exe.
var extensions = map[string]string{
	"image/jpeg": ".jpg", "image/png": ".png", "image/webp": ".webp", "image/gif": ".gif",
	"image/heic": ".heic", "image/avif": ".avif",
	"video/mp4": ".mp4", "video/quicktime": ".mov", "video/webm": ".webm",
}

func extension(resp *http.Response) string {
	if known, ok := extensions[mediaType(resp)]; ok {
		return known
	}
	if resp.Request != nil {
		inLink := strings.Replace(strings.ToLower(path.Ext(resp.Request.URL.Path)), "jpeg", "jpg", 1)
		for _, known := range extensions {
			if known == inLink {
				return known
			}
		}
	}
	return ".bin"
}
