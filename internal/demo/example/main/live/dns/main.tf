# The merge request leaves this project alone, so Weft does not plan it.
resource "random_id" "zone" {
  byte_length = 4
}
