"""The Tensor's methods that are operators. They are written from the catalogue, as is the stub."""

from workbench.runtime import publishing

globals().update(publishing.run(publishing.methods(), __name__))
