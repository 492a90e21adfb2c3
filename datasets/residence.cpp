#include <composer/datasets/residence.h>

#include <composer/hparams/schema.h>

namespace composer {

void Residence::describe(Schema& s) {
  s.field("keep_on_gpu", keep_on_gpu, "Hold all real samples on the GPU, and make batches there");
}

}  // namespace composer
