package kube

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/leasehold/leasehold/internal/kuberecord"
)

// Option changes how a lock is kept. Packages lease and configmap document each.
type Option func(*settings) error

type settings struct {
	extras    kuberecord.Extras
	events    bool
	transport *Transport
}

// WithLabels sets labels on the object.
func WithLabels(labels map[string]string) Option {
	return func(s *settings) error {
		for _, key := range slices.Sorted(maps.Keys(labels)) {
			if faults := append(validation.IsQualifiedName(key), validation.IsValidLabelValue(labels[key])...); len(faults) > 0 {
				return fmt.Errorf("%q=%q can't be a label: %s", key, labels[key], strings.Join(faults, "; "))
			}
			s.extras.Labels[key] = labels[key]
		}
		return nil
	}
}

// WithOwner adds an owner to the object.
func WithOwner(reference metav1.OwnerReference) Option {
	return func(s *settings) error {
		owner := reference.DeepCopy()
		version, err := schema.ParseGroupVersion(owner.APIVersion)
		if err != nil || version.Version == "" || owner.Kind == "" || owner.Name == "" || owner.UID == "" {
			return fmt.Errorf("the owner needs an APIVersion such as \"apps/v1\" (%q), a Kind (%q), a Name (%q) and a UID (%q)",
				owner.APIVersion, owner.Kind, owner.Name, owner.UID)
		}
		s.extras.Owner = &kuberecord.Owner{
			APIVersion: owner.APIVersion, Kind: owner.Kind, Name: owner.Name, UID: string(owner.UID),
			Controller: owner.Controller, BlockOwnerDeletion: owner.BlockOwnerDeletion,
		}
		return nil
	}
}

// WithEvents records an Event for each change of leader.
func WithEvents() Option {
	return func(s *settings) error {
		s.events = true
		return nil
	}
}

// WithTransport shares connections with other locks.
func WithTransport(transport *Transport) Option {
	return func(s *settings) error {
		if transport == nil || transport.origin == nil {
			return errors.New("the shared transport is nil or empty; make one with NewTransport")
		}
		s.transport = transport
		return nil
	}
}
