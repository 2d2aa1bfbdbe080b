package testenv

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"path/filepath"
	"time"
)

// KeyPair names the PEM files of a certificate and its key.
type KeyPair struct{ CertFile, KeyFile string }

// CA is a throwaway certificate authority.
type CA struct {
	// File holds the authority's certificate.
	File string

	dir  string
	cert *x509.Certificate
	key  *ecdsa.PrivateKey
}

// NewCA makes an authority that keeps its files under dir.
func NewCA(dir string) (*CA, error) {
	template := certTemplate(pkix.Name{CommonName: "leasehold test CA"})
	template.IsCA, template.KeyUsage = true, x509.KeyUsageCertSign
	ca := &CA{dir: dir, cert: template}
	pair, err := ca.sign(template)
	ca.File = pair.CertFile
	return ca, err
}

// Issue makes a certificate that is good for a client and for a server on loopback.
func (ca *CA) Issue(name string, groups ...string) (KeyPair, error) {
	template := certTemplate(pkix.Name{CommonName: name, Organization: groups})
	template.KeyUsage = x509.KeyUsageDigitalSignature
	template.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth}
	template.DNSNames, template.IPAddresses = []string{"localhost"}, []net.IP{net.IPv4(127, 0, 0, 1)}
	return ca.sign(template)
}

func certTemplate(subject pkix.Name) *x509.Certificate {
	now := time.Now()
	return &x509.Certificate{Subject: subject, NotBefore: now.Add(-time.Hour), NotAfter: now.AddDate(0, 1, 0), BasicConstraintsValid: true}
}

// sign gives template a new key. The first is the authority's own.
func (ca *CA) sign(template *x509.Certificate) (KeyPair, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return KeyPair{}, err
	}
	if ca.key == nil {
		ca.key = key
	}
	certDER, err := x509.CreateCertificate(rand.Reader, template, ca.cert, key.Public(), ca.key)
	if err != nil {
		return KeyPair{}, err
	}
	keyDER, err := x509.MarshalECPrivateKey(key)
	if err != nil {
		return KeyPair{}, err
	}
	dir, err := os.MkdirTemp(ca.dir, "cert-")
	if err != nil {
		return KeyPair{}, err
	}
	pair := KeyPair{CertFile: filepath.Join(dir, "cert.pem"), KeyFile: filepath.Join(dir, "key.pem")}
	return pair, errors.Join(writePEM(pair.CertFile, "CERTIFICATE", certDER), writePEM(pair.KeyFile, "EC PRIVATE KEY", keyDER))
}

func writePEM(file, kind string, der []byte) error {
	return os.WriteFile(file, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600)
}
