package sandbox

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	_ "embed"
	"encoding/hex"
	"fmt"
	"image"
	"image/color"
	"image/png"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	linkLifetime = 15 * time.Minute // documented of images, assumed of the video
	videoFile    = "walk.webm"
)

// video is three seconds of a test card.
//
//go:embed walk.webm
var video []byte

// ExpireLinks ends every image and video link given out so far, without waiting their 15 minutes.
func (r *RapidEye) ExpireLinks() {
	defer r.s.lock()()
	r.linkEpoch++
}

func (r *RapidEye) link(in *inspection, file string, expires time.Time) string {
	until := strconv.FormatInt(expires.Unix(), 10)
	return r.s.mediaURL + "/media/" + url.PathEscape(in.InspectionID) + "/" + file +
		"?expires=" + until + "&signature=" + r.linkSignature(in.InspectionID, file, until)
}

// linkSignature catches a link that was altered or outlived. Its key is no secret: the files are made up.
func (r *RapidEye) linkSignature(inspectionID, file, expires string) string {
	mac := hmac.New(sha256.New, []byte(strconv.Itoa(r.linkEpoch)))
	mac.Write([]byte(inspectionID + "/" + file + "?" + expires))
	return hex.EncodeToString(mac.Sum(nil)[:16])
}

func (r *RapidEye) media() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /media/{inspection}/{file}", r.download)
	mux.HandleFunc("GET /reports/{inspection}", func(w http.ResponseWriter, req *http.Request) {
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		fmt.Fprintf(w, "The sandbox's stand-in for the report of inspection %q.\n", req.PathValue("inspection"))
	})
	return mux
}

func (r *RapidEye) download(w http.ResponseWriter, req *http.Request) {
	id, file, query := req.PathValue("inspection"), req.PathValue("file"), req.URL.Query()
	expires, _ := strconv.ParseInt(query.Get("expires"), 10, 64)
	headers := fmt.Sprint(req.Header)

	unlock := r.s.lock()
	r.stats.Downloads++
	if slices.ContainsFunc(r.keys, func(k *apiKey) bool { return strings.Contains(headers, k.value) }) {
		r.stats.LeakedKeys++
	}
	live := query.Get("signature") == r.linkSignature(id, file, query.Get("expires")) && r.s.Now().Unix() < expires
	fate := r.rollRequest(r.faults.Media)
	unlock()

	if answer, refused := fate.refusal(w.Header()); refused {
		http.Error(w, answer.message, answer.status)
		return
	}
	switch {
	case !live:
		http.Error(w, "The link has expired or was altered.", http.StatusForbidden)
	case fate == failedAfter:
		http.Error(w, "The sandbox is failing, as asked.", http.StatusInternalServerError)
	default:
		content, contentType := video, "video/webm"
		if file != videoFile {
			content, contentType = picture(id+"/"+file), "image/png"
		}
		w.Header().Set("Content-Type", contentType)
		w.Header().Set("ETag", fmt.Sprintf(`"%x"`, sha256.Sum256(content)))
		http.ServeContent(fate.writer(w), req, file, time.Time{}, bytes.NewReader(content))
	}
}

// picture draws a pattern of tiles whose colour and layout follow from the name.
func picture(name string) []byte {
	const columns, rows, tile = 8, 6, 40
	sum := sha256.Sum256([]byte(name))
	img := image.NewPaletted(image.Rect(0, 0, columns*tile, rows*tile), color.Palette{
		color.RGBA{sum[0] / 2, sum[1] / 2, sum[2] / 2, 0xff},
		color.RGBA{sum[0] | 0xc0, sum[1] | 0xc0, sum[2] | 0xc0, 0xff},
	})
	for i := range img.Pix {
		column, row := i%img.Stride/tile, i/img.Stride/tile
		img.Pix[i] = sum[3+row] >> column & 1
	}
	var file bytes.Buffer
	_ = png.Encode(&file, img) // A buffer takes every write.
	return file.Bytes()
}
