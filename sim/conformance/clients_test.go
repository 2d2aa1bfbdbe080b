package conformance

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	rl "k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/leasehold/leasehold/sim/internal/clientgo"
)

// These put the scripted API behind the typed clients that the real locks call.

type coreClient struct {
	coreclient.CoreV1Interface
	api *api
}

type coordinationClient struct {
	coordinationclient.CoordinationV1Interface
	api *api
}

func (c coreClient) ConfigMaps(string) coreclient.ConfigMapInterface { return configMaps{api: c.api} }

func (c coordinationClient) Leases(string) coordinationclient.LeaseInterface {
	return leases{api: c.api}
}

// exchange does what a generated client does: it refuses an object without a
// name, and returns an empty one beside an error.
func (a *api) exchange(ctx context.Context, verb clientgo.Verb, member int, meta metav1.ObjectMeta, r rl.LeaderElectionRecord) (metav1.ObjectMeta, clientgo.Object, error) {
	if meta.Name == "" {
		return metav1.ObjectMeta{}, clientgo.Object{}, errors.New("resource name may not be empty")
	}
	request := clientgo.Request{Verb: verb, Member: member, Object: clientgo.Object{Record: clientgo.Record{
		Holder: r.HolderIdentity, Seconds: r.LeaseDurationSeconds, Acquired: r.AcquireTime.Time, Renewed: r.RenewTime.Time, Transitions: r.LeaderTransitions,
	}}}
	request.Object.Version, _ = strconv.ParseUint(meta.ResourceVersion, 10, 64)
	request.Object.UID, _ = strconv.ParseUint(string(meta.UID), 10, 64)
	o, err := a.call(ctx, request)
	switch {
	case err == nil:
		return metav1.ObjectMeta{Name: meta.Name, ResourceVersion: fmt.Sprint(o.Version), UID: types.UID(fmt.Sprint(o.UID))}, o, nil
	case errors.Is(err, clientgo.ErrNotFound):
		err = apierrors.NewNotFound(schema.GroupResource{}, meta.Name)
	case errors.Is(err, clientgo.ErrExists):
		err = apierrors.NewAlreadyExists(schema.GroupResource{}, meta.Name)
	case errors.Is(err, clientgo.ErrConflict):
		err = apierrors.NewConflict(schema.GroupResource{}, meta.Name, err)
	}
	return metav1.ObjectMeta{}, clientgo.Object{}, err
}

type leases struct {
	coordinationclient.LeaseInterface
	api *api
}

func (l leases) Get(ctx context.Context, name string, _ metav1.GetOptions) (*coordinationv1.Lease, error) {
	return l.do(ctx, clientgo.Get, &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: name}})
}

func (l leases) Create(ctx context.Context, in *coordinationv1.Lease, _ metav1.CreateOptions) (*coordinationv1.Lease, error) {
	return l.do(ctx, clientgo.Create, in)
}

func (l leases) Update(ctx context.Context, in *coordinationv1.Lease, _ metav1.UpdateOptions) (*coordinationv1.Lease, error) {
	return l.do(ctx, clientgo.Update, in)
}

func (l leases) do(ctx context.Context, verb clientgo.Verb, in *coordinationv1.Lease) (*coordinationv1.Lease, error) {
	meta, o, err := l.api.exchange(ctx, verb, len(l.api.stores)-1, in.ObjectMeta, *rl.LeaseSpecToLeaderElectionRecord(&in.Spec))
	return &coordinationv1.Lease{ObjectMeta: meta, Spec: rl.LeaderElectionRecordToLeaseSpec(&rl.LeaderElectionRecord{
		HolderIdentity: o.Holder, LeaseDurationSeconds: o.Seconds, LeaderTransitions: o.Transitions,
		AcquireTime: metav1.NewTime(o.Acquired), RenewTime: metav1.NewTime(o.Renewed),
	})}, err
}

type configMaps struct {
	coreclient.ConfigMapInterface
	api *api
}

func (c configMaps) Get(ctx context.Context, name string, _ metav1.GetOptions) (*corev1.ConfigMap, error) {
	return c.do(ctx, clientgo.Get, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}})
}

func (c configMaps) Create(ctx context.Context, in *corev1.ConfigMap, _ metav1.CreateOptions) (*corev1.ConfigMap, error) {
	return c.do(ctx, clientgo.Create, in)
}

func (c configMaps) Update(ctx context.Context, in *corev1.ConfigMap, _ metav1.UpdateOptions) (*corev1.ConfigMap, error) {
	return c.do(ctx, clientgo.Update, in)
}

func (c configMaps) do(ctx context.Context, verb clientgo.Verb, in *corev1.ConfigMap) (*corev1.ConfigMap, error) {
	var record rl.LeaderElectionRecord
	if verb != clientgo.Get {
		if err := json.Unmarshal([]byte(in.Annotations[rl.LeaderElectionRecordAnnotationKey]), &record); err != nil {
			return nil, err
		}
	}
	meta, o, err := c.api.exchange(ctx, verb, 0, in.ObjectMeta, record)
	if err != nil {
		return &corev1.ConfigMap{}, err
	}
	// The times keep their fractions, which leasehold's writes have.
	text := fmt.Sprintf(`{"holderIdentity":%q,"leaseDurationSeconds":%d,"acquireTime":%q,"renewTime":%q,"leaderTransitions":%d}`,
		o.Holder, o.Seconds, o.Acquired.Format(time.RFC3339Nano), o.Renewed.Format(time.RFC3339Nano), o.Transitions)
	if o.Unreadable {
		text = "garbage"
	}
	meta.Annotations = map[string]string{rl.LeaderElectionRecordAnnotationKey: text}
	return &corev1.ConfigMap{ObjectMeta: meta}, nil
}
