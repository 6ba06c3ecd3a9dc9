terraform {
  backend "local" {
    path = "STATE_DIR/app.tfstate"
  }
}

module "web" {
  source   = "../../modules/service"
  name     = "web"
  replicas = 2
}

resource "local_file" "inventory" {
  filename = "STATE_DIR/inventory.txt"
  content  = join("\n", module.web.replicas)
}
