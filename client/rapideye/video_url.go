package rapideye

import "github.com/backstop/backstop/client/rapideye/internal/api"

// VideoURL returns what a webhook has as its video_url: the address of the
// route that needs the key, which is no download link. For one, see
// [Client.VideoLink]. It makes no call.
func (c *Client) VideoURL(inspectionID string) string {
	req, err := api.NewGetVideoRequest(c.loop.Config.BaseURL, inspectionID, nil)
	if err != nil {
		return ""
	}
	return req.URL.String()
}
