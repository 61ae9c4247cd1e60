package main

import (
	"context"
	"errors"
	"maps"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const configKey = "cloud.conf"

// lastGoodAccount returns the Secret that the driver mounts: a copy of the last config and
// credentials that the cloud accepted, or nil if there is none. The error says why the
// newest are not accepted, so both results may be set.
//
// The driver never mounts the user's objects, or any pod that started after a bad edit
// would read it. The copy also outlasts a restart of the operator.
func (r *reconciler) lastGoodAccount(ctx context.Context, shares *ShareDriver, via route) (*corev1.Secret, error) {
	account := &corev1.Secret{ObjectMeta: shares.child("account")}
	data, failure := r.newestAccount(ctx, shares)
	if failure == nil {
		failure = r.checkOf(shares).run(ctx, via, data)
	}
	if failure == nil {
		account.Data = data
		if err := r.apply(ctx, account); err != nil {
			return nil, err
		}
		return account, nil
	}

	// The cache may still have the copy before the last, which would restart the pods.
	var stored corev1.Secret
	if err := r.live.Get(ctx, shares.key(account.Name), &stored); err != nil {
		return nil, errors.Join(failure, client.IgnoreNotFound(err))
	}
	if !metav1.IsControlledBy(&stored, shares) {
		return nil, failure
	}
	return &stored, failure
}

// newestAccount returns the user's credentials, with the config beside them.
func (r *reconciler) newestAccount(ctx context.Context, shares *ShareDriver) (map[string][]byte, error) {
	var config corev1.ConfigMap
	if err := r.client.Get(ctx, shares.key(shares.Spec.ConfigMap), &config); err != nil {
		return nil, err
	}
	var credentials corev1.Secret
	if err := r.client.Get(ctx, shares.key(shares.Spec.CredentialsSecret), &credentials); err != nil {
		return nil, err
	}
	data := map[string][]byte{}
	maps.Copy(data, credentials.Data)
	data[configKey] = []byte(config.Data[configKey])
	return data, nil
}
