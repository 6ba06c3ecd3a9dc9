package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"time"
)

// A handler that needs longer extends its own deadlines, as the object store's does.
const (
	headerTimeout  = 10 * time.Second
	readTimeout    = time.Minute
	writeTimeout   = 5 * time.Minute
	idleTimeout    = 2 * time.Minute
	stopTimeout    = 10 * time.Second
	maxHeaderBytes = 64 << 10
)

// trustAuthorities adds a file's authorities to the system's for the process's own
// requests. Like a proxy's address, they belong to the network and not to one client.
func trustAuthorities(file string) error {
	if file == "" {
		return nil
	}
	pem, readErr := os.ReadFile(file)
	roots, systemErr := x509.SystemCertPool()
	if err := errors.Join(readErr, systemErr); err != nil {
		return err
	}
	roots.AppendCertsFromPEM(pem)
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig = &tls.Config{RootCAs: roots}
	http.DefaultTransport = transport
	return nil
}

func (p *process) listen() (net.Listener, error) {
	s := p.settings
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: s.BindAddress.AsSlice(), Zone: s.BindAddress.Zone(), Port: s.Port})
	if err != nil {
		return nil, fmt.Errorf("%w; check --port and --bind-address", err)
	}
	p.onStop(func() { _ = listener.Close() })
	if s.CertFile == "" {
		return listener, nil
	}
	certificate, err := tls.LoadX509KeyPair(s.CertFile, s.KeyFile)
	if err != nil {
		return nil, fmt.Errorf("--ssl-cert-file: %w", err)
	}
	return tls.NewListener(listener, &tls.Config{Certificates: []tls.Certificate{certificate}}), nil
}

func (p *process) serveHTTP(listener net.Listener, handler http.Handler) {
	server := &http.Server{
		Handler: handler, MaxHeaderBytes: maxHeaderBytes,
		ReadHeaderTimeout: headerTimeout, ReadTimeout: readTimeout, WriteTimeout: writeTimeout, IdleTimeout: idleTimeout,
		ErrorLog: slog.NewLogLogger(p.log.Handler(), slog.LevelWarn),
	}
	stop := func() {
		ctx, cancel := context.WithTimeout(context.Background(), stopTimeout)
		defer cancel()
		if server.Shutdown(ctx) != nil {
			_ = server.Close()
		}
	}
	p.background(stop, func() error {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			return fmt.Errorf("serve HTTP: %w", err)
		}
		return nil
	})
}
