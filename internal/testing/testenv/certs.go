package testenv

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"testing"
	"time"
)

// Certs are the PEM files of a new authority, and of a certificate that it signed
// for 127.0.0.1 and plangate.test, good for a server or a client.
type Certs struct {
	CA, Cert, Key string
	Pool          *x509.CertPool
}

// NewCerts writes the files.
func NewCerts(t testing.TB) Certs {
	t.Helper()
	must := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	write := func(kind string, der []byte) string {
		return WriteFile(t, "file.pem", string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})))
	}
	issue := func(template, parent *x509.Certificate, signer *ecdsa.PrivateKey) (*x509.Certificate, *ecdsa.PrivateKey) {
		key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		must(err)
		if parent == nil {
			parent, signer = template, key
		}
		template.Subject = pkix.Name{CommonName: rand.Text()}
		template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(time.Hour)
		der, err := x509.CreateCertificate(rand.Reader, template, parent, key.Public(), signer)
		must(err)
		cert, err := x509.ParseCertificate(der)
		must(err)
		return cert, key
	}
	ca, caKey := issue(&x509.Certificate{IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign}, nil, nil)
	leaf, key := issue(&x509.Certificate{DNSNames: []string{"plangate.test"}, IPAddresses: []net.IP{{127, 0, 0, 1}}}, ca, caKey)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	must(err)
	c := Certs{write("CERTIFICATE", ca.Raw), write("CERTIFICATE", leaf.Raw), write("PRIVATE KEY", keyDER), x509.NewCertPool()}
	c.Pool.AddCert(ca)
	return c
}
