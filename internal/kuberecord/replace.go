package kuberecord

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/leasehold/leasehold/election/driver"
)

// Extras is what the user wants on the object beside the record.
type Extras struct {
	Labels map[string]string
	// Owner is added unless the object has an owner with its uid.
	Owner *Owner
}

// Owner is an entry of ownerReferences.
type Owner struct {
	APIVersion         string `json:"apiVersion"`
	Kind               string `json:"kind"`
	Name               string `json:"name"`
	UID                string `json:"uid"`
	Controller         *bool  `json:"controller,omitempty"`
	BlockOwnerDeletion *bool  `json:"blockOwnerDeletion,omitempty"`
}

// members is a JSON object whose unknown fields survive an edit.
type members map[string]json.RawMessage

// edit decodes one member, if it is there, and stores what change makes of it.
func edit[T any](m members, key string, change func(T) (T, error)) error {
	var value T
	if data, ok := m[key]; ok {
		if err := json.Unmarshal(data, &value); err != nil {
			return fmt.Errorf("%s: %w", key, err)
		}
	}
	value, err := change(value)
	m[key] = encode(value)
	return err
}

// merge sets fields in the JSON object at key, in place of the obsolete ones.
func merge[V any](m members, key string, fields map[string]V, obsolete ...string) error {
	return edit(m, key, func(old map[string]V) (map[string]V, error) {
		if old == nil {
			return fields, nil
		}
		for _, name := range obsolete {
			delete(old, name)
		}
		maps.Copy(old, fields)
		return old, nil
	})
}

// Replacement returns the body of a POST or PUT that stores next and keeps all
// else. A PUT is conditional on the object's resourceVersion and uid.
func (o *Object) Replacement(next *Fields, extras Extras) ([]byte, error) {
	obsolete := []string{DataAnnotation}
	if next.Mark.Token != o.Mark.Token {
		obsolete = append(obsolete, RequestAnnotation)
	}
	return o.rewrite(func(object, metadata members) error {
		o.kind.trackManagers(metadata, next)
		err := errors.Join(merge(metadata, "annotations", o.kind.annotations(next), obsolete...), extras.addTo(metadata))
		if o.kind == Lease {
			err = errors.Join(err, merge(object, "spec", leaseSpec(next)))
		}
		return err
	})
}

// WithRequest returns the body of a PUT that changes only the request, or removes it.
func (o *Object) WithRequest(r *driver.Request) ([]byte, error) {
	return o.rewrite(func(_, metadata members) error {
		delete(metadata, "managedFields")
		annotations := map[string]string{}
		if r != nil {
			annotations[RequestAnnotation] = string(encode(r))
		}
		return merge(metadata, "annotations", annotations, RequestAnnotation)
	})
}

func (o *Object) rewrite(change func(object, metadata members) error) ([]byte, error) {
	var object members
	if err := json.Unmarshal(o.data, &object); err != nil {
		return nil, err
	}
	err := edit(object, "metadata", func(metadata members) (members, error) {
		if metadata == nil {
			return nil, errors.New("the object has no metadata")
		}
		return metadata, change(object, metadata)
	})
	return []byte(htmlUnescaper.Replace(string(encode(object)))), err
}

// htmlUnescaper undoes what the server's encoder and Go's do to markup. At six
// bytes each, a ConfigMap's worth of it is more than the server takes in a request.
var htmlUnescaper = strings.NewReplacer(`\\`, `\\`, `\u003c`, "<", `\u003e`, ">", `\u0026`, "&")

func (k Kind) annotations(f *Fields) map[string]string {
	annotations := map[string]string{MarkAnnotation: f.Mark.text()}
	if f.Mark.Data != "" {
		annotations[DataAnnotation] = f.Mark.Data
	}
	if k == ConfigMap {
		annotations[SpecAnnotation] = string(k.specText(&f.Spec))
	}
	return annotations
}

func leaseSpec(f *Fields) (spec members) {
	_ = json.Unmarshal(Lease.specText(&f.Spec), &spec) // it was just encoded
	return spec
}

func (e Extras) addTo(metadata members) error {
	if len(e.Labels) > 0 {
		if err := merge(metadata, "labels", e.Labels); err != nil {
			return err
		}
	}
	if e.Owner == nil {
		return nil
	}
	return edit(metadata, "ownerReferences", func(owners []json.RawMessage) ([]json.RawMessage, error) {
		add := *e.Owner
		if slices.ContainsFunc(owners, func(data json.RawMessage) bool {
			var owner Owner
			_ = json.Unmarshal(data, &owner) // what can't be read isn't ours
			if owner.Controller != nil && *owner.Controller {
				add.Controller = nil // the server refuses a second controller, and so the whole write
			}
			return owner.UID == add.UID
		}) {
			return owners, nil
		}
		return append(owners, encode(add)), nil
	})
}
