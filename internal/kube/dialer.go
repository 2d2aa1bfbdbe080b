package kube

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"slices"
	"time"

	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/transport"
)

// dialerFor returns what opens config's connections, or nil if that is out of our hands.
func dialerFor(config *transport.Config) (*http.Transport, error) {
	if config.Transport != nil {
		if config.HasCA() || config.HasCertAuth() || config.HasCertCallback() || config.TLS.Insecure {
			return nil, errors.New("it has both a Transport and TLS settings, which that Transport would ignore; remove one")
		}
		return copyOf(config.Transport), nil
	}
	tlsConfig, err := transport.TLSConfigFor(config)
	if err != nil {
		return nil, err
	}
	// client-go would leave a bad pair of files to fail each handshake.
	if config.HasCertAuth() {
		if _, err := tls.X509KeyPair(config.TLS.CertData, config.TLS.KeyData); err != nil {
			return nil, fmt.Errorf("client certificate: %w", err)
		}
	}
	protocols := config.TLS.NextProtos
	dialer := &http.Transport{
		Proxy:               config.Proxy,
		DialContext:         (&net.Dialer{Timeout: 30 * time.Second}).DialContext,
		TLSClientConfig:     tlsConfig,
		TLSHandshakeTimeout: 30 * time.Second,
		IdleConnTimeout:     90 * time.Second,
		DisableCompression:  true,
		ForceAttemptHTTP2:   os.Getenv("DISABLE_HTTP2") == "" && (len(protocols) == 0 || slices.Contains(protocols, "h2")),
		// Nothing else would end a quiet watch on a dead connection.
		HTTP2: &http.HTTP2Config{SendPingTimeout: 30 * time.Second, PingTimeout: 15 * time.Second},
	}
	if dialer.Proxy == nil {
		dialer.Proxy = utilnet.NewProxierWithNoProxyCIDR(http.ProxyFromEnvironment)
	}
	if config.DialHolder != nil {
		dialer.DialContext = config.DialHolder.Dial
	}
	return dialer, nil
}

func copyOf(custom http.RoundTripper) *http.Transport {
	original, ok := custom.(*http.Transport)
	if !ok {
		return nil
	}
	dialer := original.Clone()
	// The original's HTTP/2 hook would hand our connections to its own pool.
	if original.TLSNextProto["h2"] != nil {
		dialer.TLSNextProto, dialer.ForceAttemptHTTP2 = nil, true
	}
	return dialer
}

// behind puts the pool behind the application's wrapper. As in client-go, that is
// handed an *http.Transport, which it may change or replace to install a tunnel.
// This one passes its requests to the pool, which dials as the wrapper left it set.
func (p *pool) behind(wrap transport.WrapperFunc, front *http.Transport) http.RoundTripper {
	protocols := front.Protocols
	// HTTP/2 would claim the https scheme for a pool of its own.
	withoutHTTP2(front)
	front.RegisterProtocol("https", p)
	front.RegisterProtocol("http", p)

	wrapped := wrap(front)
	dialer := copyOf(wrapped)
	if dialer != nil {
		wrapped = p
	} else {
		dialer = copyOf(front)
	}
	dialer.Protocols = protocols
	p.setDialer(dialer)
	return wrapped
}

func withoutHTTP2(t *http.Transport) {
	t.Protocols = new(http.Protocols)
	t.Protocols.SetHTTP1(true)
	if config := t.TLSClientConfig; config != nil {
		config.NextProtos = slices.DeleteFunc(slices.Clone(config.NextProtos), func(name string) bool { return name == "h2" })
	}
}
