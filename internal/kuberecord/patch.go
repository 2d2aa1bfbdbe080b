package kuberecord

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

type operation struct {
	Op    string          `json:"op"`
	Path  string          `json:"path"`
	Value json.RawMessage `json:"value"`
}

var pointerEscaper = strings.NewReplacer("~", "~0", "/", "~1")

// Patch returns a JSON Patch that stores next for as long as the object's
// holder stays, whatever else that holder has written meanwhile. It must be
// sent under Kind.Manager. It returns nil if the object allows no such patch.
func (o *Object) Patch(next *Fields) []byte {
	guard := o.holderTest()
	if guard == nil || !o.Record().Native {
		return nil
	}
	patch := append(guard, operation{"test", "/metadata/uid", encode(o.uid)})
	for key, text := range o.kind.annotations(next) {
		patch = append(patch, operation{"add", "/metadata/annotations/" + pointerEscaper.Replace(key), encode(text)})
	}
	if o.kind == Lease {
		for key, value := range leaseSpec(next) {
			patch = append(patch, operation{"add", "/spec/" + key, value})
		}
	}
	return encode(patch)
}

func (o *Object) holderTest() []operation {
	if o.kind == Lease {
		return []operation{{"test", "/spec/holderIdentity", encode(o.Spec.Holder)}}
	}
	// A ConfigMap's holder is inside a string that each renewal changes, out of a
	// test's reach. But the server notes who last changed that string, and drops
	// the note when anyone else changes or removes it.
	manager := o.kind.Manager(&o.Fields)
	index := slices.IndexFunc(o.managers(), func(e managedEntry) bool {
		return e.Manager == manager && strings.Contains(string(e.Fields), SpecAnnotation)
	})
	if index < 0 {
		return nil
	}
	entry := fmt.Sprint("/metadata/managedFields/", index)
	return []operation{
		{"test", entry + "/manager", encode(manager)},
		{"test", entry + "/fieldsV1/f:metadata/f:annotations/f:" + pointerEscaper.Replace(SpecAnnotation), json.RawMessage("{}")},
	}
}

func (o *Object) managers() []managedEntry {
	var stored struct {
		Metadata struct{ ManagedFields []managedEntry }
	}
	if json.Unmarshal(o.data, &stored) != nil {
		return nil
	}
	return stored.Metadata.ManagedFields
}

const (
	plainManager       = "leasehold"
	claimManagerPrefix = "~leasehold-"
	// RequestManager writes requests.
	RequestManager = "leasehold-request"
)

// Manager is the field manager under which f must be written. On a ConfigMap
// each claim has its own, and a release takes the record away from it.
func (k Kind) Manager(f *Fields) string {
	if k == Lease || f.Spec.Holder == "" {
		return plainManager
	}
	// The server sorts managers by the second of their last write, then by name.
	// The tilde and the token put the holder last from the start, so that its
	// index doesn't move with its renewals.
	return fmt.Sprintf("%s%016x-%s", claimManagerPrefix, f.Mark.Token, claimID(f.Spec.Holder))
}

type managedEntry struct {
	Manager    string          `json:"manager"`
	Operation  string          `json:"operation"`
	APIVersion string          `json:"apiVersion"`
	FieldsType string          `json:"fieldsType"`
	Fields     json.RawMessage `json:"fieldsV1"`
}

// trackManagers sees to it that the server goes on noting who writes what. It
// keeps its own list if a request has none, but never begins one for an object
// that was created empty or had its list cleared.
func (k Kind) trackManagers(metadata members, next *Fields) {
	if _, tracked := metadata["managedFields"]; tracked || k == Lease {
		delete(metadata, "managedFields")
		return
	}
	metadata["managedFields"] = encode([]managedEntry{{
		Manager: k.Manager(next), Operation: "Update", APIVersion: k.APIVersion(), FieldsType: "FieldsV1",
		Fields: json.RawMessage(`{"f:metadata":{"f:annotations":{"f:` + SpecAnnotation + `":{}}}}`),
	}})
}
