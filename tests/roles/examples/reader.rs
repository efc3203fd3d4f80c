remit_puppets::puppet!(read, talk);
