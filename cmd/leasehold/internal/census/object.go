package census

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/leasehold/leasehold/election/driver"
	"github.com/leasehold/leasehold/internal/kuberecord"
)

// Leases that say that something runs, and that nobody else would take.
const (
	nodeLeases     = "kube-node-lease"
	apiServerLabel = "apiserver.kubernetes.io/identity"
)

// object is a Lease, or the metadata of a ConfigMap.
type object struct {
	Metadata struct {
		Name, Namespace   string
		CreationTimestamp time.Time
		Labels            labels.Set
		ManagedFields     []managedFields
	}
	seen driver.Observation
}

type managedFields struct {
	FieldsV1 struct {
		Data   *struct{} `json:"f:data"`
		Binary *struct{} `json:"f:binaryData"`
	}
}

func parse(kind kuberecord.Kind, item []byte) (*object, error) {
	o := new(object)
	if err := json.Unmarshal(item, o); err != nil {
		return nil, err
	}
	// An item of a list has no kind, and metadata has one of its own. Of two, the last counts.
	typed := fmt.Appendf(nil, `%s,"kind":%q}`, bytes.TrimSuffix(item, []byte("}")), kind)
	parsed, err := kind.Parse(typed)
	if err != nil {
		return nil, err
	}
	o.seen = parsed.Observation()
	o.seen.Object = nil
	return o, nil
}

// mayBeLock spares most ConfigMaps the parsing.
func mayBeLock(kind kuberecord.Kind, item []byte) bool {
	has := func(word string) bool { return bytes.Contains(item, []byte(`"`+word+`"`)) }
	return kind == kuberecord.Lease || has(kuberecord.SpecAnnotation) || has(kuberecord.MarkAnnotation) || has("Pod")
}

// isLock is false for a ConfigMap without a record, and for one in which a Pod keeps its settings.
func (o *object) isLock(kind kuberecord.Kind) bool {
	hasData := slices.ContainsFunc(o.Metadata.ManagedFields, func(m managedFields) bool { return m.FieldsV1.Data != nil || m.FieldsV1.Binary != nil })
	return kind == kuberecord.Lease || o.seen.State != driver.Absent && (!o.seen.Alive || !hasData)
}
