package connect

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strings"

	"google.golang.org/grpc/credentials"
	"k8s.io/client-go/util/cert"
)

type tlsFiles struct{ ca, cert, key string }

func (f tlsFiles) read() (*tls.Config, error) {
	for flag, file := range map[string]string{"--cacert": f.ca, "--cert": f.cert, "--key": f.key} {
		if strings.Contains(file, "-----BEGIN") {
			return nil, fmt.Errorf("%s holds PEM text; give the name of a file instead", flag)
		}
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if f.ca != "" {
		var err error
		if config.RootCAs, err = cert.NewPool(f.ca); err != nil {
			return nil, fmt.Errorf("--cacert must name a certificate in PEM: %w", err)
		}
	}
	if (f.cert == "") != (f.key == "") {
		return nil, errors.New("--cert and --key go together; give both or neither")
	}
	if f.cert == "" {
		return config, nil
	}
	pair, err := tls.LoadX509KeyPair(f.cert, f.key)
	if err != nil {
		return nil, fmt.Errorf("--cert %s and --key %s must be a certificate and its key in PEM: %w", f.cert, f.key, err)
	}
	// Unlike Certificates, this sends it whoever signed it, so that etcd says what is wrong.
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &pair, nil }
	return config, nil
}

// rereading reads the files for each connection, so that all of them can be
// replaced. A tls.Config has no such hook for its authorities.
type rereading struct {
	credentials.TransportCredentials
	files tlsFiles
}

func (r rereading) ClientHandshake(ctx context.Context, authority string, conn net.Conn) (net.Conn, credentials.AuthInfo, error) {
	config, err := r.files.read()
	if err != nil {
		return nil, nil, err
	}
	return credentials.NewTLS(config).ClientHandshake(ctx, authority, conn)
}

func (r rereading) Clone() credentials.TransportCredentials { return r }
