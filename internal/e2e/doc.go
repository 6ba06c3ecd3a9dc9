// Package e2e tests the weft program from outside: real processes, Terraform,
// NATS and S3, with stand-ins for GitLab and the provider registry.
//
// A test starts with one call, withServer or withFleet, and then does what
// people do on a merge request. world_test.go has the set-ups, mr_test.go the
// people's actions and what they see, and terraform_test.go the projects and a
// way to hold Terraform at the start of a plan or an apply. Subtests that
// share an installation start with world.run. A failed test prints its comments
// and every process's log.
package e2e
