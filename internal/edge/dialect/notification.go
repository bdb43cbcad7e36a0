package dialect

import "github.com/a2aproject/a2a-go/v2/a2a"

// Notification returns the body for a webhook that was registered in a version of A2A.
func Notification(version string, view *a2a.Task) (contentType string, body []byte, err error) {
	if version == string(a2a.Version) {
		body, err = Current{}.Encode(a2a.StreamResponse{Event: view})
		return "application/a2a+json", body, err
	}
	body, err = Legacy{}.Encode(a2a.StreamResponse{Event: view})
	return "application/json", body, err
}
