package telemetry

import (
	"context"
	"net/http"
	"sync"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/resource"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"
)

const (
	// googleEndpoint is fixed, so that no setting can send Google's token elsewhere.
	googleEndpoint = "https://telemetry.googleapis.com"
	googleScope    = "https://www.googleapis.com/auth/cloud-platform"
	// googleRegion stands in for the user's, since Cloud Monitoring requires a location.
	googleRegion = "us-central1"
)

// toGoogle uses Google Cloud's Telemetry API, with the application default credentials.
func toGoogle(project string, client *http.Client) (exporters, error) {
	// Finding them may mean asking a metadata server, so it is left to the first export.
	credentials := sync.OnceValues(func() (*google.Credentials, error) {
		return google.FindDefaultCredentials(context.WithValue(context.Background(), oauth2.HTTPClient, client), googleScope)
	})
	signing := *client
	signing.Transport = googleTransport{project, credentials, client.Transport}
	to, err := overHTTP(googleEndpoint, &signing)
	to.resource = []attribute.KeyValue{attribute.String("gcp.project_id", project)}
	if _, given := resource.Environment().Set().Value("cloud.region"); !given {
		to.resource = append(to.resource, attribute.String("cloud.region", googleRegion))
	}
	return to, err
}

type googleTransport struct {
	project     string
	credentials func() (*google.Credentials, error)
	base        http.RoundTripper
}

func (t googleTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	credentials, err := t.credentials()
	if err != nil {
		_ = req.Body.Close() // as a RoundTripper must
		return nil, err
	}
	signed := req.Clone(req.Context())
	// OTEL_EXPORTER_OTLP_HEADERS is meant for another collector, and may hold its key.
	signed.Header = http.Header{"X-Goog-User-Project": {t.project}}
	for _, name := range []string{"Content-Type", "Content-Encoding", "User-Agent"} {
		signed.Header[name] = req.Header[name]
	}
	return (&oauth2.Transport{Source: credentials.TokenSource, Base: t.base}).RoundTrip(signed)
}
