// Package transfer downloads one file from signed links that expire, through
// broken streams and servers that treat a range request as they please.
package transfer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"time"

	"github.com/backstop/backstop/client/internal/loop"
	"github.com/backstop/backstop/client/internal/pace"
)

const (
	// maxStalls is how many requests in a row may get no further than before.
	maxStalls = 5
	// maxBytes keeps an endless stream from filling the disk.
	maxBytes     = 64 << 30
	longestDelay = 30 * time.Second
	bufferBytes  = 256 << 10
)

// errExpired is any refusal that a new link might cure.
var errExpired = errors.New("the link was refused")

// finalError is a failure that asking again cannot cure.
type finalError struct{ error }

func (e finalError) Unwrap() error { return e.error }

// Job is one download. Its requests carry no key.
type Job struct {
	HTTP        *http.Client
	IdleTimeout time.Duration
	RetryDelay  time.Duration
	// Link is tried first, and Renew gives a new one.
	Link  string
	Renew func(context.Context) (string, error)
	// Progress gets a total of -1 when it is unknown.
	Progress func(done, total int64)

	// done bytes of the file that version describes are on disk.
	done    int64
	version version
}

// Run writes the whole file to the empty dst, and returns a fitting extension.
func (j *Job) Run(ctx context.Context, dst *os.File) (extension string, err error) {
	delays := loop.Backoff(j.RetryDelay, longestDelay)
	buffer := make([]byte, bufferBytes)
	var furthest int64
	var last error
	for stalls := 0; ; {
		err := j.fetch(ctx, dst, buffer)
		switch {
		case err == nil:
			return j.version.extension, dst.Truncate(j.done) // an earlier version may have been longer
		case ctx.Err() != nil:
			return "", after(ctx.Err(), last)
		case errors.As(err, new(finalError)):
			return "", err
		}
		last = err
		if j.done > furthest {
			furthest, stalls = j.done, 0
			delays.Reset()
		} else if stalls++; stalls == maxStalls {
			return "", fmt.Errorf("giving up after %d requests that got no further: %w", stalls, err)
		}
		// One expired link is routine, so only a second failure in a row waits.
		if stalls > 1 {
			if err := pace.Sleep(ctx, delays.NextBackOff()); err != nil {
				return "", after(err, last)
			}
		}
		if errors.Is(err, errExpired) {
			if j.Link, err = j.Renew(ctx); err != nil {
				return "", after(err, last)
			}
		}
	}
}

func after(err, earlier error) error {
	if earlier == nil {
		return err
	}
	return fmt.Errorf("%w, after: %w", err, earlier)
}

// fetch makes one request for the rest of the file. It returns nil when the file is whole.
func (j *Job) fetch(ctx context.Context, dst *os.File, buffer []byte) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	idle := time.AfterFunc(j.IdleTimeout, cancel)
	defer idle.Stop()
	broke := func(err error) error {
		if ctx.Err() != nil {
			return fmt.Errorf("the server was silent for %s", j.IdleTimeout)
		}
		return loop.WithoutURL(err)
	}

	req, err := http.NewRequestWithContext(ctx, http.MethodGet, j.Link, nil)
	if err != nil {
		return finalError{loop.WithoutURL(err)}
	}
	req.Header.Set("User-Agent", loop.UserAgent)
	req.Header.Set("Accept-Encoding", "identity") // offsets must count the file's own bytes
	if j.done > 0 {
		req.Header.Set("Range", fmt.Sprintf("bytes=%d-", j.done))
	}
	resp, err := j.HTTP.Do(req)
	if err != nil {
		return broke(err)
	}
	defer resp.Body.Close()
	if err := j.place(resp); err != nil {
		return err
	}

	for {
		idle.Reset(j.IdleTimeout)
		n, readErr := resp.Body.Read(buffer)
		idle.Stop() // a slow disk or callback is not the server's silence
		if err := j.write(dst, buffer[:n]); err != nil {
			return err
		}
		if errors.Is(readErr, io.EOF) {
			return j.checkWhole()
		}
		if readErr != nil {
			return broke(readErr)
		}
	}
}

func (j *Job) write(dst *os.File, data []byte) error {
	if len(data) == 0 {
		return nil
	}
	if max(j.done+int64(len(data)), j.version.size) > maxBytes {
		return finalError{fmt.Errorf("the file is over %d GiB", maxBytes>>30)}
	}
	if _, err := dst.WriteAt(data, j.done); err != nil {
		return finalError{err}
	}
	j.done += int64(len(data))
	j.Progress(j.done, j.version.size)
	return nil
}

func (j *Job) checkWhole() error {
	switch size := j.version.size; {
	case j.done == 0:
		return errors.New("the file is empty")
	case size >= 0 && j.done < size:
		return fmt.Errorf("the stream ended at %d of %d bytes", j.done, size)
	case size >= 0 && j.done > size:
		return j.restart("the server sent more than the file's size")
	}
	return nil
}

// restart has the next request ask for the whole file.
func (j *Job) restart(why string) error {
	j.done = 0
	return errors.New(why)
}
