terraform {
  backend "local" {
    path = "STATE_DIR/network.tfstate"
  }
}

resource "random_integer" "subnet" {
  min = 1
  max = 250
}

output "cidr" {
  value = "10.${random_integer.subnet.result}.0.0/16"
}
