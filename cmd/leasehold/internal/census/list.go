package census

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"

	"github.com/leasehold/leasehold/cmd/leasehold/internal/survey"
	"github.com/leasehold/leasehold/internal/kube"
)

// These have the server send objects' metadata alone.
const (
	metadataList   = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"
	metadataEvents = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"
)

const pageSize = "500"

type listMeta struct{ ResourceVersion, Continue string }

// list calls each with every item, which it must not keep, and returns the list's resourceVersion.
func (t *taker) list(ctx context.Context, request kube.Request, each func(item []byte) error) (string, error) {
	query := url.Values{"limit": {pageSize}}
	maps.Copy(query, request.Query)
	for request.Query = query; ; {
		page, err := survey.Within(ctx, t.Timeout, func(ctx context.Context) (listMeta, error) {
			body, err := t.session.Stream(ctx, request)
			if err != nil {
				return listMeta{}, err
			}
			defer body.Close()
			return readPage(json.NewDecoder(body), each)
		})
		if err != nil || page.Continue == "" {
			return page.ResourceVersion, err
		}
		query.Set("continue", page.Continue)
	}
}

// readPage holds one item at a time. Metadata alone can be large: kubectl apply keeps a
// copy of the whole object in an annotation.
func readPage(page *json.Decoder, each func(item []byte) error) (meta listMeta, err error) {
	if open, err := page.Token(); err != nil || open != json.Delim('{') {
		return meta, errNoList
	}
	for page.More() {
		key, err := page.Token()
		switch {
		case err != nil:
		case key == "metadata":
			err = page.Decode(&meta)
		case key == "items":
			err = readItems(page, each)
		default:
			err = page.Decode(new(json.RawMessage))
		}
		if err != nil {
			return meta, err
		}
	}
	if _, err = page.Token(); err == nil && meta.ResourceVersion == "" {
		err = errNoList
	}
	return meta, err
}

var errNoList = errors.New("the reply is not a Kubernetes list")

func readItems(page *json.Decoder, each func(item []byte) error) error {
	if open, err := page.Token(); err != nil || open == nil {
		return err
	}
	var item json.RawMessage
	for page.More() {
		if err := page.Decode(&item); err != nil {
			return fmt.Errorf("the list is cut short: %w", err)
		}
		if err := each(item); err != nil {
			return err
		}
	}
	_, err := page.Token()
	return err
}
