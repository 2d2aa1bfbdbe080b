package kuberecord

import (
	"encoding/json"
	"fmt"
	"strconv"

	"github.com/leasehold/leasehold/election/driver"
)

// Kind is a kind of object that can hold a lock.
type Kind string

// The kinds, by Kubernetes' names for them.
const (
	Lease     Kind = "Lease"
	ConfigMap Kind = "ConfigMap"
)

// APIVersion is the kind's group and version.
func (k Kind) APIVersion() string {
	if k == Lease {
		return "coordination.k8s.io/v1"
	}
	return "v1"
}

// Object is a parsed Lease or ConfigMap.
type Object struct {
	Fields
	Name string

	kind     Kind
	data     []byte
	uid      string
	revision uint64
	request  *driver.Request
	// forLife is the holder, if it needn't renew.
	forLife string
}

// Parse reads an object that the API server sent, and keeps data. A record that
// makes no sense is Garbled; an error means that data isn't such an object at all.
func (k Kind) Parse(data []byte) (*Object, error) {
	var stored struct {
		Kind     Kind `json:"kind"`
		Metadata struct {
			Name            string            `json:"name"`
			UID             string            `json:"uid"`
			ResourceVersion string            `json:"resourceVersion"`
			Annotations     map[string]string `json:"annotations"`
			Owners          []Owner           `json:"ownerReferences"`
		} `json:"metadata"`
		Spec json.RawMessage `json:"spec"`
	}
	if err := json.Unmarshal(data, &stored); err != nil {
		return nil, fmt.Errorf("expected a %s, got %.80q: %w", k, data, err)
	}
	revision, err := strconv.ParseUint(stored.Metadata.ResourceVersion, 10, 64)
	if stored.Kind != k || stored.Metadata.UID == "" || err != nil || revision == 0 {
		return nil, fmt.Errorf("expected a %s with a uid and a numeric resourceVersion, got %.80q", k, data)
	}
	o := &Object{Name: stored.Metadata.Name, kind: k, data: data, uid: stored.Metadata.UID, revision: revision}
	if text, ok := stored.Metadata.Annotations[MarkAnnotation]; ok {
		o.Mark = parseMark(text, stored.Metadata.Annotations[DataAnnotation])
	}
	if text, ok := stored.Metadata.Annotations[SpecAnnotation]; ok && k == ConfigMap {
		o.Spec = k.parseSpec([]byte(text))
	} else if stored.Spec != nil && k == Lease {
		o.Spec = k.parseSpec(stored.Spec)
	}
	if text, ok := stored.Metadata.Annotations[RequestAnnotation]; ok {
		o.request = parseRequest(text)
	}
	o.forLife = o.lifeHolder(stored.Metadata.Owners)
	return o, nil
}

// New returns an object that has yet to be created.
func (k Kind) New(name string) *Object {
	return &Object{Name: name, kind: k, data: encode(members{
		"apiVersion": encode(k.APIVersion()), "kind": encode(k), "metadata": encode(members{"name": encode(name)}),
	})}
}

// Record says what the object means, which its owners have a part in.
func (o *Object) Record() driver.Record {
	if o.forLife != "" {
		return driver.Record{State: driver.Held, Holder: o.forLife}
	}
	return o.Fields.Record()
}

// Observation reports the object as it is.
func (o *Object) Observation() driver.Observation {
	return driver.Observation{Record: o.Record(), Alive: o.forLife != "", Request: o.request, Revision: o.revision, Origin: o.uid, Object: o.data}
}

// Deleted reports the object's deletion, given its last state.
func (o *Object) Deleted() driver.Observation {
	return driver.Observation{Record: o.Fields.Deleted(), Revision: o.revision}
}
